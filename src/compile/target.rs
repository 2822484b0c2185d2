//! What code is compiled for.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::error::Error;
use crate::sys::library::Release;

/// A family of devices.
///
/// ```
/// use async_hip::Backend;
///
/// assert!("hip".parse::<Backend>()?.is_gpu());
/// assert!(!Backend::Cpu.is_gpu());
/// # Ok::<(), async_hip::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Backend {
    /// AMD GPUs, through HIP.
    Hip,
    /// NVIDIA GPUs, through CUDA's driver API.
    Cuda,
    /// The host's cores, through the system's C++ compiler.
    Cpu,
}

impl Backend {
    /// Every backend, the most preferred first.
    pub(crate) const ALL: [Self; 3] = [Self::Hip, Self::Cuda, Self::Cpu];

    /// Whether its devices are GPUs.
    pub fn is_gpu(self) -> bool {
        self != Self::Cpu
    }

    fn name(self) -> &'static str {
        match self {
            Self::Hip => "hip",
            Self::Cuda => "cuda",
            Self::Cpu => "cpu",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|backend| backend.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| Error::InvalidSetting {
                what: "backend",
                value: text.to_owned(),
                expected: "hip, cuda or cpu",
            })
    }
}

/// The GPU runtime that this process has started. The choice of a compiler must suit it.
#[derive(Clone, Copy)]
pub(crate) struct RuntimeInfo {
    pub file: &'static Path,
    pub release: Option<Release>,
    /// Asks the driver for its devices' architectures. Slow.
    pub architectures: fn(Backend) -> Vec<String>,
}
