//! AMD's names for architectures, and which code runs on which device.

use std::fmt;

use crate::error::{Error, Result};

/// A processor and the features that are fixed on or off, written `gfx90a:sramecc+:xnack-`.
#[derive(Debug)]
pub(crate) struct TargetId<'a> {
    pub processor: &'a str,
    features: Vec<(&'a str, bool)>,
}

impl<'a> TargetId<'a> {
    /// AMD has defined two. The limit keeps a damaged name from costing much.
    const MAX_FEATURES: usize = 8;

    /// Refuses generic targets: no device is one, and ROCm 6's hiprtc exits when given one.
    pub(crate) fn of_device(architecture: &'a str) -> Result<Self> {
        let target = Self::parse(architecture).filter(|target| target.family().is_none());
        target.ok_or_else(|| Error::InvalidSetting {
            what: "AMD architecture",
            value: architecture.to_owned(),
            expected: "one processor, such as gfx1100 or gfx90a:sramecc+:xnack-",
        })
    }

    /// Reads the end of a longer name, such as `hipv4-amdgcn-amd-amdhsa--gfx906`.
    pub(super) fn after_triple(name: &'a str) -> Option<Self> {
        let (_, rest) = name.split_once("amdgcn-amd-amdhsa-")?;
        Self::parse(&rest[rest.find("gfx")?..])
    }

    fn parse(text: &'a str) -> Option<Self> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
        };
        let mut parts = text.split(':');
        let processor = parts.next()?;
        processor
            .strip_prefix("gfx")
            .filter(|version| is_word(version))?;

        let mut target = Self {
            processor,
            features: Vec::new(),
        };
        for part in parts {
            let name = part.strip_suffix(['+', '-']).filter(|name| is_word(name))?;
            if target.feature(name).is_some() || target.features.len() == Self::MAX_FEATURES {
                return None;
            }
            target.features.push((name, part.ends_with('+')));
        }
        Some(target)
    }

    fn feature(&self, name: &str) -> Option<bool> {
        self.features
            .iter()
            .find_map(|&(known, on)| (known == name).then_some(on))
    }

    /// False only where code for this target certainly cannot run. The driver decides the rest.
    pub(super) fn may_run_on(&self, device: &Self) -> bool {
        let contradicts = |&(name, on): &(&str, bool)| device.feature(name) == Some(!on);
        let covers = self.processor == device.processor
            || self
                .family()
                .is_some_and(|family| may_include(family, device.processor));
        covers && !self.features.iter().any(contradicts)
    }

    /// Greater for code that is fitted more closely to one device.
    pub(super) fn specificity(&self) -> impl Ord + use<> {
        (self.family().is_none(), self.features.len())
    }

    /// `gfx10-3` for the generic target `gfx10-3-generic`.
    fn family(&self) -> Option<&str> {
        self.processor.strip_suffix("-generic")
    }
}

/// A processor's name ends in one digit each for its minor version and its stepping.
fn may_include(family: &str, processor: &str) -> bool {
    let (major, minor) = family.split_once('-').unwrap_or((family, ""));
    let Some(rest) = processor.strip_prefix(major).filter(|rest| rest.len() == 2) else {
        return false;
    };
    match family {
        "gfx9" => rest.starts_with('0') && !matches!(rest, "08" | "0a"),
        "gfx9-4" => !rest.starts_with('0'),
        _ => rest.starts_with(minor),
    }
}

impl fmt::Display for TargetId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor)?;
        for &(name, on) in &self.features {
            write!(f, ":{name}{}", if on { '+' } else { '-' })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_its_own_processor_or_family() {
        for (code, device, runs) in [
            ("gfx90a", "gfx90a:sramecc+:xnack-", true),
            ("gfx90a:xnack-", "gfx90a:sramecc+:xnack-", true),
            ("gfx90a:xnack+", "gfx90a:sramecc+:xnack-", false),
            ("gfx90a:sramecc-", "gfx90a:sramecc+:xnack-", false),
            ("gfx90a:xnack+", "gfx90a", true),
            ("gfx1100", "gfx1101", false),
            ("gfx9-generic", "gfx906", true),
            ("gfx9-generic", "gfx90a", false),
            ("gfx9-generic", "gfx942", false),
            ("gfx9-4-generic", "gfx950", true),
            ("gfx9-4-generic", "gfx906", false),
            ("gfx10-3-generic", "gfx1030", true),
            ("gfx10-3-generic", "gfx1010", false),
            ("gfx11-generic", "gfx1151", true),
            ("gfx11-generic", "gfx1200", false),
        ] {
            let [code, device] = [code, device].map(|name| TargetId::parse(name).unwrap());
            assert_eq!(code.may_run_on(&device), runs, "{code} on {device}");
        }
    }

    #[test]
    fn a_device_must_name_one_processor() {
        for name in [
            "",
            "gfx",
            "sm_90",
            "gfx11-generic",
            "gfx90a:",
            "gfx90a:xnack",
            "gfx90a:+",
            "gfx90a -O0",
            "gfx90a\0",
            "gfx90a:xnack+:xnack-",
        ] {
            assert!(TargetId::of_device(name).is_err(), "{name:?}");
        }
    }
}
