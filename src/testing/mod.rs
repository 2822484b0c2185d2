//! Tests a service's handling of slow and failing devices, with no GPU.
//!
//! Needs the `test-util` feature, which belongs under `[dev-dependencies]`.
//!
//! ```
//! # futures::executor::block_on(async {
//! use async_hip::testing::SimulatedDevice;
//! use async_hip::{Device, Error};
//!
//! let gpu = SimulatedDevice::open(Device::builder()).await?;
//! let stream = gpu.stream();
//!
//! let gate = gpu.gate(&stream)?;
//! let held_up = stream.zeros::<f32>(16);
//! assert!(!held_up.is_finished());
//! gate.open();
//! held_up.await?;
//!
//! gpu.fault("overheated");
//! assert!(matches!(gpu.failed().await, Error::DeviceFault { .. }));
//! # Ok::<(), async_hip::Error>(()) }).unwrap();
//! ```

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use crate::backend::simulated::Call;
use crate::backend::simulated::{Latch, Simulation};
use crate::device::{Device, DeviceBuilder};
use crate::error::{Error, Result};
use crate::runtime::{Command, Engine, Request};
use crate::stream::Stream;

/// A CPU device of its own that can be held up and made to fail. It dereferences to [`Device`].
///
/// It runs kernels as any CPU device does, but waits wherever NVIDIA's driver would: loading a
/// module, for one, waits for every gate, and holds up all other work meanwhile. Use it only with
/// pinned memory from simulated devices.
///
/// See the [module](self) for an example.
#[derive(Clone)]
pub struct SimulatedDevice {
    device: Device,
    simulation: Arc<Simulation>,
}

impl SimulatedDevice {
    /// Makes a new device.
    ///
    /// See the [module](self) for an example.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSetting`].
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the device is opened and closed again.
    pub async fn open(mut settings: DeviceBuilder) -> Result<Self> {
        settings.imitates_gpu = true;
        let simulation = Simulation::new();
        let driver = Box::new(simulation.clone());
        let device = settings.open_with(|| Engine::start(driver)).await?;
        Ok(Self { device, simulation })
    }

    /// Queues something on `stream` that runs, like a long kernel, until the gate is opened.
    ///
    /// See the [module](self) for an example.
    ///
    /// # Errors
    ///
    /// [`Error::WrongDevice`], and [those of every operation](Stream#errors).
    pub fn gate(&self, stream: &Stream) -> Result<Gate> {
        self.engine()
            .check_owns("stream", stream.device().engine())?;
        let (simulation, latch) = (self.simulation.clone(), Latch::default());
        let held = (simulation.clone(), latch.clone());
        // SAFETY: the stream is this device's.
        let hold = Command::call(Some("gate".to_owned()), move |_, stream| unsafe {
            held.0.hold(stream, held.1.clone())
        });
        stream.enqueue(Request::default(), hold)?;
        Ok(Gate { simulation, latch })
    }

    /// Fails the device for good, as a kernel's bad address would fail a GPU.
    ///
    /// See the [module](self) for an example.
    pub fn fault(&self, reason: &str) {
        self.simulation.fault(reason);
        self.engine().report_failure(Error::fault(reason));
    }

    /// Makes one more of the coming calls of that kind fail with [`Error::Driver`].
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # use async_hip::{Device, testing::SimulatedDevice};
    /// let gpu = SimulatedDevice::open(Device::builder()).await?;
    /// gpu.fail_next(async_hip::testing::Call::Fill);
    /// assert!(gpu.stream().zeros::<u8>(16).await.is_err());
    /// assert!(gpu.stream().zeros::<u8>(16).await.is_ok());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn fail_next(&self, call: Call) {
        self.simulation.fail_next(call);
    }

    /// Makes the driver refuse all device and pinned memory, as if another process had taken it,
    /// or stops that. Cached memory is still reused, until a refusal empties the cache.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # use async_hip::{Device, testing::SimulatedDevice};
    /// let gpu = SimulatedDevice::open(Device::builder()).await?;
    /// gpu.set_out_of_memory(true);
    /// let refused = gpu.stream().zeros::<u8>(16).await;
    /// assert!(matches!(refused, Err(async_hip::Error::OutOfMemory { .. })));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn set_out_of_memory(&self, is_out: bool) {
        self.simulation.set_out_of_memory(is_out);
    }

    /// How often the driver has been asked for device or pinned memory. In a service that is
    /// warmed up, this stands still.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # use async_hip::{Device, testing::SimulatedDevice};
    /// let gpu = SimulatedDevice::open(Device::builder()).await?;
    /// let before = gpu.driver_allocations();
    /// gpu.stream().zeros::<u8>(1 << 20).await?;
    /// assert!(gpu.driver_allocations() > before);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn driver_allocations(&self) -> usize {
        self.simulation.allocations()
    }

    /// How many kernels the driver has launched, outside graphs. Tasks that were fused count once.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # use async_hip::{Device, testing::SimulatedDevice};
    /// let gpu = SimulatedDevice::open(Device::builder()).await?;
    /// gpu.probe().await?;
    /// assert_eq!(gpu.kernel_launches(), 1);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn kernel_launches(&self) -> usize {
        self.simulation.kernel_launches()
    }

    /// How many graphs the driver has been asked to launch.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # use async_hip::{Device, testing::SimulatedDevice};
    /// let gpu = SimulatedDevice::open(Device::builder()).await?;
    /// let mut buffer = gpu.stream().zeros(2).await?;
    /// let mut recording = gpu.record();
    /// recording.fill(&mut buffer, 7)?;
    /// let graph = recording.build().await?;
    /// gpu.stream().replay(&graph).await?;
    /// assert_eq!((gpu.graph_launches(), gpu.live_graphs()), (1, 1));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn graph_launches(&self) -> usize {
        self.simulation.graph_launches()
    }

    /// How many graphs exist in the driver. One [`Graph`](crate::Graph) may have several, which
    /// are destroyed shortly after it is dropped and its replays have finished.
    ///
    /// See [`graph_launches`](Self::graph_launches) for an example.
    pub fn live_graphs(&self) -> usize {
        self.simulation.live_graphs()
    }
}

impl Deref for SimulatedDevice {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.device
    }
}

impl fmt::Debug for SimulatedDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SimulatedDevice").field(&self.id()).finish()
    }
}

/// Holds up a stream until it is opened or dropped.
///
/// See the [module](self) for an example.
#[must_use = "dropping a gate opens it"]
pub struct Gate {
    simulation: Arc<Simulation>,
    latch: Latch,
}

impl Gate {
    /// Lets the stream go on.
    ///
    /// See the [module](self) for an example.
    pub fn open(self) {}
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.simulation.open(&self.latch);
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").finish_non_exhaustive()
    }
}
