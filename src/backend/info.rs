//! Names and descriptions of devices.

use std::fmt;
use std::str::FromStr;

use super::Backend;
use crate::error::Error;

/// A backend and an index, written `cuda:0`. A backend alone means its device 0.
///
/// ```
/// use async_hip::{Backend, DeviceId};
///
/// let id: DeviceId = "cuda:1".parse()?;
/// assert_eq!((id.backend(), id.index()), (Backend::Cuda, 1));
/// assert_eq!(DeviceId::new(Backend::Hip, 0).to_string(), "hip:0");
/// # Ok::<(), async_hip::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeviceId {
    backend: Backend,
    index: usize,
}

impl DeviceId {
    /// Names a device, which need not exist.
    pub const fn new(backend: Backend, index: usize) -> Self {
        Self { backend, index }
    }

    /// The device's backend.
    pub const fn backend(self) -> Backend {
        self.backend
    }

    /// The device's position among its backend's devices, as the vendor's runtime counts them.
    pub const fn index(self) -> usize {
        self.index
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.backend, self.index))
    }
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (backend, index) = text.split_once(':').unwrap_or((text, "0"));
        match (backend.parse(), index.trim().parse()) {
            (Ok(backend), Ok(index)) => Ok(Self { backend, index }),
            _ => Err(Error::InvalidSetting {
                what: "device",
                value: text.to_owned(),
                expected: "hip, cuda or cpu with an optional index, such as cuda:0",
            }),
        }
    }
}

/// What a device is.
///
/// ```
/// # futures::executor::block_on(async {
/// let cpu = async_hip::Device::open("cpu").await?;
/// assert_eq!(cpu.info().architecture, std::env::consts::ARCH);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its backend and index.
    pub id: DeviceId,
    /// The product's name.
    pub name: String,
    /// What kernels are compiled for: `gfx90a:sramecc+:xnack-`, `sm_90` or `x86_64`.
    pub architecture: String,
    /// The PCI address, such as `0000:1b:00.0`. The CPU has none.
    pub pci_bus: Option<String>,
    /// Compute units, multiprocessors or cores.
    pub compute_units: u32,
    /// The number of lanes in a warp.
    pub warp_size: u32,
    /// The device's memory in bytes.
    pub total_memory: usize,
    /// The largest launches that it accepts.
    pub limits: Limits,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.id, self.name, self.architecture)
    }
}

/// The largest launches that a device accepts. A kernel's own limits can be lower.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// assert!(gpu.info().limits.max_threads_per_block >= 256);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Threads in one block.
    pub max_threads_per_block: u32,
    /// Threads in one block along x, y and z.
    pub max_block: [u32; 3],
    /// Blocks along x, y and z.
    pub max_grid: [u32; 3],
    /// Blocks times threads along any one dimension.
    pub max_threads_per_dimension: u64,
    /// Static plus dynamic shared memory of one block, in bytes.
    pub max_shared_bytes_per_block: u32,
}
