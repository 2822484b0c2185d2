//! What the test suites share. They run on the backend that `ASYNC_HIP_BACKEND` names, or else on
//! the best one.

#![allow(dead_code, reason = "each suite uses a part")]

pub mod child;
mod gate;
pub mod runner;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use async_hip::testing::SimulatedDevice;
use async_hip::{Backend, Device, DeviceBuilder, Module, Source, Stream, UntypedKernel};
pub use gate::Gate;
use tokio::sync::{Mutex, MutexGuard};

/// A test's device.
///
/// On the CPU it is a simulated device of the test's own, which fails the test if the test's thread
/// makes a call that would block on a real driver. A GPU is had by one test at a time, since one
/// test's gate would hold up another's loads.
pub struct Fixture {
    device: Device,
    simulated: Option<SimulatedDevice>,
    gate: UntypedKernel,
    _exclusive: Option<Arc<MutexGuard<'static, ()>>>,
}

pub async fn backend() -> Backend {
    Device::list().await.unwrap()[0].id.backend()
}

pub async fn device() -> Fixture {
    device_with(Device::builder()).await
}

pub async fn device_with(settings: DeviceBuilder) -> Fixture {
    static GPU: Mutex<()> = Mutex::const_new(());
    if backend().await == Backend::Cpu {
        return simulated(settings).await;
    }
    let exclusive = Arc::new(GPU.lock().await);
    let device = settings.open("best").await.unwrap();
    Fixture::new(device, None, Some(exclusive)).await
}

/// A simulated device, whatever the backend. It has no peer access to any other.
pub async fn simulated(settings: DeviceBuilder) -> Fixture {
    let simulated = SimulatedDevice::open(settings).await.unwrap();
    Fixture::new((*simulated).clone(), Some(simulated), None).await
}

/// A device by name, such as `cpu:7`. Plain CPU devices have peer access to each other.
pub async fn named(name: &str) -> Fixture {
    Fixture::new(Device::open(name).await.unwrap(), None, None).await
}

impl Fixture {
    async fn new(
        device: Device,
        simulated: Option<SimulatedDevice>,
        exclusive: Option<Arc<MutexGuard<'static, ()>>>,
    ) -> Self {
        let module = load(&device, include_str!("../kernels/gate.hip")).await;
        Self {
            gate: module.untyped_kernel("gate").unwrap(),
            device,
            simulated,
            _exclusive: exclusive,
        }
    }

    /// The controls of a fixture from [`simulated`].
    pub fn controls(&self) -> &SimulatedDevice {
        self.simulated.as_ref().expect("a simulated device")
    }

    /// A fresh load of `source`, which is compiled once for the whole suite.
    pub async fn module(&self, source: &'static str) -> Module {
        load(&self.device, source).await
    }

    /// Holds `stream` up with a kernel. Load modules first: a load waits for every gate.
    pub async fn gate(&self, stream: &Stream) -> Gate {
        Gate::shut(&self.gate, stream).await
    }
}

impl Deref for Fixture {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.device
    }
}

/// `source`, compiled for `device`. It may include `clock.h`.
pub async fn image(device: &Device, source: &'static str) -> Vec<u8> {
    static IMAGES: Mutex<BTreeMap<(Backend, &str), Vec<u8>>> = Mutex::const_new(BTreeMap::new());
    let mut images = IMAGES.lock().await;
    let key = (device.id().backend(), source);
    if let Some(image) = images.get(&key) {
        return image.clone();
    }
    let source = Source::new(source).header("clock.h", include_str!("../kernels/clock.h"));
    let image = device.precompile(source).await;
    let image = image.unwrap_or_else(|error| panic!("{error}"));
    images.entry(key).or_insert(image.into()).clone()
}

async fn load(device: &Device, source: &'static str) -> Module {
    let image = image(device, source).await;
    // SAFETY: the image is our own source, compiled.
    unsafe { device.load(image) }.await.unwrap()
}

/// Waits until `condition` holds, which must be within half a minute.
pub async fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    for _ in 0..30_000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    panic!("it never came true that {what}");
}

/// Fails with an `InvalidSetting` that says "planted".
pub fn planted<T>() -> async_hip::Result<T> {
    Err("planted".parse::<async_hip::DeviceId>().unwrap_err())
}
