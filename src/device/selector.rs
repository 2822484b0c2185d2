//! Finds the device that a user means.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::backend::{self, Backend, DeviceId, DeviceInfo};
use crate::error::{Error, Result};

const BACKEND_VARIABLE: &str = "ASYNC_HIP_BACKEND";

/// Which device to open. A [`DeviceId`], a [`Backend`] or a string converts into it.
///
/// | String | Device |
/// |---|---|
/// | `best` | as [`Selector::best`] |
/// | `cuda:1`, `hip:0`, `cpu:3` | that one; any number of CPU devices exist |
/// | `cuda`, `hip`, `cpu` | that backend's device 0 |
/// | `arch:gfx9`, `arch:sm_90` | as [`Selector::architecture`] |
///
/// Any other string makes [`Device::open`](crate::Device::open) fail with
/// [`Error::InvalidSetting`]. To get that error early, `parse` the string.
///
/// ```
/// # futures::executor::block_on(async {
/// use async_hip::{Device, Selector};
///
/// let gpu = Device::open(Selector::best()).await?;
/// let alike = Device::open(Selector::architecture(&gpu.info().architecture)).await?;
/// assert_eq!(alike.id(), gpu.id());
/// assert!("the fastest".parse::<Selector>().is_err());
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Selector(Result<Choice>);

#[derive(Clone, Debug)]
enum Choice {
    Best,
    Id(DeviceId),
    Architecture(String),
}

impl Selector {
    /// The first AMD GPU, else the first NVIDIA GPU, else the CPU.
    ///
    /// A GPU that is present but fails is an error, not a reason to use the CPU. The environment
    /// variable `ASYNC_HIP_BACKEND` (`hip`, `cuda` or `cpu`) forces a backend.
    pub fn best() -> Self {
        Self(Ok(Choice::Best))
    }

    /// The first of [`Device::list`](crate::Device::list) whose architecture starts with `prefix`.
    pub fn architecture(prefix: impl Into<String>) -> Self {
        Self(Ok(Choice::Architecture(prefix.into())))
    }

    /// Slow.
    pub(super) fn resolve(self) -> Result<DeviceId> {
        let choice = self.0?;
        let prefix = match &choice {
            Choice::Id(id) => return Ok(*id),
            Choice::Best => "",
            Choice::Architecture(prefix) => prefix,
        };
        let forced = forced_backend()?;
        let mut seen = Vec::new();
        // One backend at a time, so that the later ones need not be started after a match.
        for devices in discover(forced) {
            for device in devices? {
                if !device.architecture.starts_with(prefix) {
                    seen.push(device.to_string());
                    continue;
                }
                if prefix.is_empty() && forced.is_none() && device.id.backend() == Backend::Cpu {
                    tracing::info!("no GPU was found, so kernels will run on the CPU");
                }
                return Ok(device.id);
            }
        }
        Err(Error::NoDevice {
            wanted: match forced {
                Some(backend) => format!("{choice} with {BACKEND_VARIABLE}={backend}"),
                None => choice.to_string(),
            },
            found: seen,
        })
    }
}

/// Slow.
pub(super) fn list() -> Result<Vec<DeviceInfo>> {
    let by_backend: Result<Vec<Vec<DeviceInfo>>> = discover(forced_backend()?).collect();
    Ok(by_backend?.concat())
}

/// Each backend's devices. A runtime that is not installed has none, unless it is forced.
fn discover(forced: Option<Backend>) -> impl Iterator<Item = Result<Vec<DeviceInfo>>> {
    let is_allowed = move |backend: &Backend| forced.is_none_or(|forced| forced == *backend);
    let backends = Backend::ALL.into_iter().filter(is_allowed);
    backends.map(move |backend| match backend::discover(backend) {
        Err(error @ Error::DriverMissing { .. }) if forced.is_none() => {
            if has_kernel_driver(backend) {
                tracing::warn!(%error, "a GPU seems to be present, but cannot be used");
            }
            Ok(Vec::new())
        }
        Err(error @ Error::DriverUnsupported { .. })
            if forced.is_none() && !has_kernel_driver(backend) =>
        {
            tracing::debug!(%error, "ignoring a runtime that has no GPU");
            Ok(Vec::new())
        }
        devices => devices,
    })
}

pub(super) fn has_kernel_driver(backend: Backend) -> bool {
    // `/dev/dxg` is how WSL offers any vendor's GPU.
    let nodes: &[&str] = match backend {
        Backend::Hip => &["/dev/kfd", "/dev/dxg"],
        Backend::Cuda => &["/dev/nvidiactl", "/dev/dxg"],
        Backend::Cpu => &[],
    };
    nodes.iter().any(|node| Path::new(node).exists())
}

pub(super) fn forced_backend() -> Result<Option<Backend>> {
    let Some(value) = std::env::var_os(BACKEND_VARIABLE).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let value = value.to_string_lossy();
    value.parse().map(Some).map_err(|_| Error::InvalidSetting {
        what: BACKEND_VARIABLE,
        value: value.into_owned(),
        expected: "hip, cuda or cpu",
    })
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Best => f.write_str("best"),
            Self::Id(id) => id.fmt(f),
            Self::Architecture(prefix) => write!(f, "arch:{prefix}"),
        }
    }
}

impl From<DeviceId> for Selector {
    fn from(id: DeviceId) -> Self {
        Self(Ok(Choice::Id(id)))
    }
}

impl From<Backend> for Selector {
    fn from(backend: Backend) -> Self {
        DeviceId::new(backend, 0).into()
    }
}

impl From<&str> for Selector {
    fn from(text: &str) -> Self {
        let text = text.trim();
        if text.eq_ignore_ascii_case("best") {
            return Self::best();
        }
        if let Some(prefix) = text.strip_prefix("arch:") {
            return Self::architecture(prefix);
        }
        let id = text.parse().map_err(|_| Error::InvalidSetting {
            what: "device",
            value: text.to_owned(),
            expected: "best, hip, cuda, cpu, an index as in cuda:0, or a prefix as in arch:gfx9",
        });
        Self(id.map(Choice::Id))
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from(text).0.map(|choice| Self(Ok(choice)))
    }
}

impl From<&String> for Selector {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Selector {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}
