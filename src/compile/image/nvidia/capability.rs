//! NVIDIA's names for architectures, and which code runs on which device.

use std::fmt;

use crate::error::{Error, Result};

/// An architecture, written `sm_90`, `sm_90a` or `sm_100f`. Greater ones have more features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ComputeCapability {
    /// Ten times the major version, plus the minor one.
    pub number: u32,
    pub(super) reach: Reach,
}

/// Which later devices have all the features that the code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    All,
    /// The suffix `f`: those of the same major version.
    Family,
    /// The suffix `a`: none.
    Exact,
}

impl ComputeCapability {
    pub(crate) fn of_device(architecture: &str) -> Result<Self> {
        Self::parse(architecture).ok_or_else(|| Error::InvalidSetting {
            what: "NVIDIA architecture",
            value: architecture.to_owned(),
            expected: "a name such as sm_90",
        })
    }

    /// The architecture with no suffix.
    pub(crate) fn plain(number: u32) -> Self {
        Self {
            number,
            reach: Reach::All,
        }
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let name = name.strip_prefix("sm_")?;
        let suffix = name.trim_start_matches(|c: char| c.is_ascii_digit());
        let reach = match suffix {
            "" => Reach::All,
            "f" => Reach::Family,
            "a" => Reach::Exact,
            _ => return None,
        };
        let number = name.strip_suffix(suffix)?.parse().ok()?;
        Some(Self { number, reach })
    }

    pub(super) fn runs_ptx_for(self, code: Self) -> bool {
        match code.reach {
            Reach::All => code.number <= self.number,
            Reach::Family | Reach::Exact => self.runs_cubin_for(code),
        }
    }

    pub(super) fn runs_cubin_for(self, code: Self) -> bool {
        match code.reach {
            Reach::All | Reach::Family => {
                code.number / 10 == self.number / 10 && code.number <= self.number
            }
            Reach::Exact => code.number == self.number,
        }
    }
}

impl fmt::Display for ComputeCapability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.reach {
            Reach::All => "",
            Reach::Family => "f",
            Reach::Exact => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_reaches_further_than_a_cubin() {
        for (code, device, as_cubin, as_ptx) in [
            ("sm_80", "sm_86", true, true),
            ("sm_86", "sm_80", false, false),
            ("sm_80", "sm_90", false, true),
            ("sm_90a", "sm_90", true, true),
            ("sm_100a", "sm_103", false, false),
            ("sm_100f", "sm_103", true, true),
            ("sm_100f", "sm_120", false, false),
        ] {
            let [code, device] = [code, device].map(|name| ComputeCapability::parse(name).unwrap());
            assert_eq!(device.runs_cubin_for(code), as_cubin, "{code} on {device}");
            assert_eq!(device.runs_ptx_for(code), as_ptx, "{code} on {device}");
        }
    }

    #[test]
    fn malformed_names_are_refused() {
        for name in [
            "",
            "sm_",
            "sm_a",
            "sm_+90",
            "sm_90b",
            "sm_90\0",
            "sm_99999999999",
            "gfx90a",
        ] {
            assert!(ComputeCapability::of_device(name).is_err(), "{name:?}");
        }
    }
}
