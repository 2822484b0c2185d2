//! Settings for opening a device.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::handle::Inner;
use super::pool::{Kind, Pool};
use super::registry::{self, openers};
use super::staging::{self, Staging};
use super::{Device, Selector};
use crate::backend::Backend;
use crate::compile::{CacheLocation, CacheSettings};
use crate::completion::Op;
use crate::error::{Error, Result};
use crate::runtime::Polling;
use crate::runtime::{Engine, Group, QueueSettings};
use crate::sys;

/// Opens a [`Device`] with settings other than the defaults.
///
/// ```
/// # futures::executor::block_on(async {
/// use std::time::Duration;
///
/// use async_hip::{Device, Polling};
///
/// let gpu = Device::builder()
///     .memory_limit(1 << 30)
///     .pinned_limit(64 << 20)
///     .staging_limit(16 << 20)
///     .trim_after(Duration::from_secs(60))
///     .backlog_limit(10_000)
///     .polling(Polling::LowCpu)
///     .submit_from_callers(false)
///     .warn_after(Duration::from_secs(1))
///     .open("best")
///     .await?;
/// let usage = gpu.memory_usage();
/// assert_eq!((usage.device.limit, usage.pinned.limit), (1 << 30, 64 << 20));
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DeviceBuilder {
    queues: QueueSettings,
    memory_limit: usize,
    pinned_limit: Option<usize>,
    staging_limit: usize,
    trim_after: Duration,
    cache: CacheSettings,
    pub(crate) imitates_gpu: bool,
}

impl Device {
    /// Opens the first AMD GPU, else the first NVIDIA GPU, else the CPU. See [`Selector::best`].
    ///
    /// # Errors
    ///
    /// As [`DeviceBuilder::open`].
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the device is opened and closed again.
    pub fn best() -> Op<Self> {
        Self::open(Selector::best())
    }

    /// Opens a device, such as `"cuda:0"`, with the default settings.
    ///
    /// # Errors
    ///
    /// As [`DeviceBuilder::open`].
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the device is opened and closed again.
    pub fn open(selector: impl Into<Selector>) -> Op<Self> {
        Self::builder().open(selector)
    }

    /// Starts from the default settings.
    ///
    /// See [`DeviceBuilder`] for an example.
    pub fn builder() -> DeviceBuilder {
        DeviceBuilder::default()
    }
}

impl Default for DeviceBuilder {
    fn default() -> Self {
        Self {
            queues: QueueSettings {
                polling: Polling::default(),
                backlog_limit: 1 << 20,
                callers_submit: true,
                launches_as_graphs: None,
                warn_after: Duration::from_secs(10),
            },
            memory_limit: usize::MAX,
            pinned_limit: None,
            staging_limit: 64 << 20,
            trim_after: Duration::from_secs(10),
            cache: CacheSettings {
                location: CacheLocation::Usual,
                limit: 1 << 30,
            },
            imitates_gpu: false,
        }
    }
}

impl DeviceBuilder {
    /// The most device memory to hold, in bytes, cache included. By default, all there is.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = bytes;
        self
    }

    /// The most memory to hold in [`PinnedBuffer`](crate::PinnedBuffer)s, in bytes, cache included.
    /// By default, half of the machine's.
    pub fn pinned_limit(mut self, bytes: usize) -> Self {
        self.pinned_limit = Some(bytes);
        self
    }

    /// The most pinned memory to hold for copies of ordinary memory, in bytes: 8 MiB or more, and
    /// 64 MiB by default. It does not limit the size of a copy.
    pub fn staging_limit(mut self, bytes: usize) -> Self {
        self.staging_limit = bytes;
        self
    }

    /// How long a pool must go unused before its cache is given back, which then happens within
    /// as long again. By default, 10 seconds.
    pub fn trim_after(mut self, idle: Duration) -> Self {
        self.trim_after = idle;
        self
    }

    /// How many operations may wait in one stream's backlog before calls are refused with
    /// [`Error::Overloaded`]: 2 or more, and 1,048,576 by default.
    pub fn backlog_limit(mut self, operations: usize) -> Self {
        self.queues.backlog_limit = operations;
        self
    }

    /// Leans toward low latency or low CPU use.
    pub fn polling(mut self, polling: Polling) -> Self {
        self.queues.polling = polling;
        self
    }

    /// Whether a call may submit its work itself when that cannot block. It may by default.
    ///
    /// Turn this off where other code in the process makes driver calls that stall every launch
    /// (freeing memory, loading modules), which this library cannot see coming. Each operation
    /// then costs a thread's wake-up more.
    pub fn submit_from_callers(mut self, is_allowed: bool) -> Self {
        self.queues.callers_submit = is_allowed;
        self
    }

    /// Whether the library may send work as graphs without being asked to.
    ///
    /// A short run of detached operations that keeps coming then leaves as one
    /// *automatic graph*. A single launch goes as a graph of one node where that
    /// is faster: on NVIDIA, from Ampere and CUDA 12.6 on. The results are the same either way.
    ///
    /// It is on by default, except on AMD, where automatic graphs have not run on hardware.
    ///
    /// Turn this off for a profiler that does not look into graphs.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let gpu = async_hip::Device::builder().launch_as_graphs(false).open("best").await?;
    /// gpu.probe().await?;
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn launch_as_graphs(mut self, is_allowed: bool) -> Self {
        self.queues.launches_as_graphs = Some(is_allowed);
        self
    }

    /// How long a stream with pending work may go without finishing any before a warning is
    /// logged through `tracing`. It is repeated each time the age doubles. By default, 10 seconds.
    pub fn warn_after(mut self, age: Duration) -> Self {
        self.queues.warn_after = age;
        self
    }

    /// The folder in which compiled modules are kept. By default it is the one that
    /// `ASYNC_HIP_CACHE_DIR` names (`off` for none), else `async-hip` in `$XDG_CACHE_HOME` or
    /// `~/.cache`.
    ///
    /// It is created when first needed, for this user alone. One that cannot be written, or that
    /// others own or can write to, causes a warning through `tracing` and no error.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let scratch = tempfile::tempdir().unwrap();
    /// let folder = scratch.path().join("kernels");
    /// let gpu = async_hip::Device::builder().cache_dir(&folder).open("best").await?;
    /// gpu.compile("__global__ void nothing() {}").await?;
    /// assert_eq!(folder.read_dir().unwrap().count(), 1);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache.location = CacheLocation::Folder(folder.into());
        self
    }

    /// Keeps no compiled modules on disk, and uses none from there, whatever the environment says.
    ///
    /// ```
    /// let settings = async_hip::Device::builder().no_cache();
    /// ```
    pub fn no_cache(mut self) -> Self {
        self.cache.location = CacheLocation::Nowhere;
        self
    }

    /// The most bytes of compiled modules to keep on disk: 1 GiB by default. When a new one
    /// exceeds it, those that have gone unused the longest are removed.
    ///
    /// ```
    /// let settings = async_hip::Device::builder().cache_limit(64 << 20);
    /// ```
    pub fn cache_limit(mut self, bytes: usize) -> Self {
        self.cache.limit = bytes as u64;
        self
    }

    /// Opens the device, on another thread.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSetting`], [`Error::NoDevice`], [`Error::DriverMissing`],
    /// [`Error::DriverUnsupported`], or the device's own error if it has failed.
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the device is opened and closed again.
    pub fn open(self, selector: impl Into<Selector>) -> Op<Device> {
        let selector = selector.into();
        self.open_with(move || registry::engine(selector.resolve()?))
    }

    pub(crate) fn open_with(
        self,
        engine: impl FnOnce() -> Result<Arc<Engine>> + Send + 'static,
    ) -> Op<Device> {
        Op::run_on(openers(), move || {
            self.validate()?;
            let engine = engine()?;
            engine.health().check()?;
            Ok(self.assemble(engine))
        })
    }

    fn validate(&self) -> Result<()> {
        let at_least = |what: &'static str, value: usize, least: usize, expected: &'static str| {
            if value >= least {
                return Ok(());
            }
            Err(Error::InvalidSetting {
                what,
                value: value.to_string(),
                expected,
            })
        };
        at_least("backlog_limit", self.queues.backlog_limit, 2, "2 or more")?;
        at_least(
            "staging_limit",
            self.staging_limit,
            staging::MIN_LIMIT,
            "8 MiB or more",
        )
    }

    fn assemble(self, engine: Arc<Engine>) -> Device {
        let pool =
            |kind: Kind, limit: usize| Pool::new(engine.clone(), kind, limit, self.trim_after);
        let buffers = |kind, limit| Pool::for_buffers(engine.clone(), kind, limit, self.trim_after);
        let host_memory = sys::host_memory();
        let pinned_limit = self.pinned_limit.unwrap_or(host_memory / 2);
        Device(Arc::new(Inner {
            device_memory: buffers(
                Kind::Device,
                self.memory_limit.min(engine.info().total_memory),
            ),
            pinned_memory: buffers(Kind::Pinned, pinned_limit.min(host_memory)),
            staging: Staging::new(&engine, self.staging_limit, self.trim_after),
            tasks: super::task_memory::TaskMemory {
                queues: pool(Kind::Device, engine.info().total_memory),
                records: pool(Kind::Pinned, host_memory / 2),
            },
            closures: sys::Workers::on_demand("hip-closure", sys::cores()),
            lends_memory: engine.info().id.backend() == Backend::Cpu && !self.imitates_gpu,
            cache: self.cache,
            probe: tokio::sync::OnceCell::new(),
            group: Group::new(engine, self.queues),
        }))
    }
}
