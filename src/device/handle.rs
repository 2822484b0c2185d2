//! The handle of an open device.

use std::fmt;
use std::sync::Arc;

use super::registry::openers;
use super::task_memory::TaskMemory;
use super::{Pool, PoolUsage, Staging, selector};
use crate::backend::{DeviceId, DeviceInfo};
use crate::compile::CacheSettings;
use crate::completion::Op;
use crate::runtime::{Admission, Engine, Group, Hold};
use crate::sys::Workers;

/// An open GPU, or a CPU that stands in for one.
///
/// Clones are cheap and share everything. Opening the same device again gives a handle with
/// settings, pools and a shutdown of its own, though buffers and modules work with both. Dropping
/// the last handle never waits: pending work goes on, and the device closes after it.
///
/// ```
/// # futures::executor::block_on(async {
/// use async_hip::Device;
///
/// let gpu = Device::best().await?;
/// assert!(gpu.free_memory().await? <= gpu.info().total_memory);
///
/// let again = Device::open(gpu.id()).await?;
/// let buffer = gpu.stream().upload([1, 2]).await?;
/// assert_eq!(again.stream().download(&buffer).await?, [1, 2]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub group: Arc<Group>,
    pub device_memory: Pool,
    pub pinned_memory: Pool,
    pub staging: Staging,
    pub tasks: TaskMemory,
    /// Runs routines' closures, which take any time and so share threads with nothing else.
    pub closures: Workers,
    /// Whether closures work on the device's memory itself, rather than on copies.
    pub lends_memory: bool,
    pub cache: CacheSettings,
    /// The kernel that `probe` runs, whose type belongs to a higher layer.
    pub probe: tokio::sync::OnceCell<Hold>,
}

/// The memory that one opening of a device holds.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let buffer = gpu.stream().zeros::<u8>(1 << 20).await?;
/// assert_eq!(gpu.memory_usage().device.in_use, buffer.len());
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// For [`Buffer`](crate::Buffer)s.
    pub device: PoolUsage,
    /// For [`PinnedBuffer`](crate::PinnedBuffer)s.
    pub pinned: PoolUsage,
    /// The pinned memory that copies of ordinary memory pass through.
    pub staging: PoolUsage,
    /// The pinned memory that tasks read their arguments from, and the device memory that a
    /// [`Parent`](crate::Parent)'s tasks are spawned into.
    pub tasks: PoolUsage,
}

impl Device {
    /// Describes every AMD GPU, every NVIDIA GPU and `cpu:0`, in that order, without opening any.
    /// If `ASYNC_HIP_BACKEND` is set, only that backend's devices are listed.
    ///
    /// # Errors
    ///
    /// The driver's error, if a GPU is present but unusable, or a forced backend is missing.
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let devices = async_hip::Device::list().await?;
    /// assert_eq!(async_hip::Device::best().await?.id(), devices[0].id);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn list() -> Op<Vec<DeviceInfo>> {
        Op::run_on(openers(), selector::list)
    }

    /// The device's backend and index.
    pub fn id(&self) -> DeviceId {
        self.info().id
    }

    /// What the device is.
    pub fn info(&self) -> &DeviceInfo {
        self.engine().info()
    }

    /// Asks the driver how many bytes no process is using. Cached memory counts as used.
    ///
    /// # Errors
    ///
    /// The device's error, if it has failed.
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    pub fn free_memory(&self) -> Op<usize> {
        let engine = self.engine().clone();
        Op::run_on(openers(), move || {
            engine.slow_call(|driver| driver.free_memory())
        })
    }

    /// What this handle's pools hold now.
    ///
    /// See [`MemoryUsage`] for an example.
    pub fn memory_usage(&self) -> MemoryUsage {
        MemoryUsage {
            device: self.0.device_memory.usage(),
            pinned: self.0.pinned_memory.usage(),
            staging: self.0.staging.usage(),
            tasks: self.0.tasks.usage(),
        }
    }

    /// A new pair of limits on work that is under way.
    ///
    /// See [`Admission`] for an example.
    pub fn admission(&self, operations: usize, bytes: usize) -> Admission {
        Admission::new(self.0.group.clone(), operations, bytes)
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.group.engine
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.info())
    }
}
