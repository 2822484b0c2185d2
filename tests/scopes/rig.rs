//! A device with the suite's kernels, and a time-out around each test.

use std::future::pending;
use std::ops::Deref;
use std::time::Duration;

use async_hip::{Buffer, Device, DeviceBuilder, DeviceSlice, Error, In, Kernel, Out};
use async_hip::{Result, Shape, Stream};

pub use crate::support::planted;
use crate::support::runner::{block_on, block_on_threaded, in_time};
use crate::support::{self, Fixture, Gate};

pub const SOURCE: &str = include_str!("../kernels/scopes.hip");
pub const MIB: usize = 1 << 20;

pub type Update = (Out<[u32]>, u32);
pub type Blend = (In<[u32]>, In<[u32]>, Out<[u32]>);

pub struct Rig {
    pub count: Kernel<Update>,
    pub stir: Kernel<Update>,
    pub blend: Kernel<Blend>,
    pub spin: Kernel<(i64,)>,
    // Last, so that the next test gets the GPU only when the module is on its way out.
    fixture: Fixture,
}

pub fn run(test: impl AsyncFnOnce(&Rig)) {
    run_with(Device::builder(), test);
}

pub fn run_with(settings: DeviceBuilder, test: impl AsyncFnOnce(&Rig)) {
    block_on(run_on(support::device_with(settings), test));
}

pub fn run_simulated(test: impl AsyncFnOnce(&Rig)) {
    block_on(run_on(support::simulated(Device::builder()), test));
}

pub fn run_threaded(test: impl AsyncFnOnce(&Rig)) {
    block_on_threaded(run_on(support::device(), test));
}

/// The wait for the device does not count toward the time-out.
async fn run_on(fixture: impl Future<Output = Fixture>, test: impl AsyncFnOnce(&Rig)) {
    let rig = Rig::new(fixture.await).await;
    let test = Box::pin(test(&rig));
    match crate::random::setting("ASYNC_HIP_GRAPHS") {
        Some(_) => test.await,
        None => in_time(test).await,
    }
}

impl Rig {
    async fn new(fixture: Fixture) -> Self {
        let module = fixture.module(SOURCE).await;
        // SAFETY: each kernel checks its index against its slices' lengths.
        let rig = unsafe {
            Self {
                count: module.kernel("count").unwrap(),
                stir: module.kernel("stir").unwrap(),
                blend: module.kernel("blend").unwrap(),
                spin: module.kernel("spin").unwrap(),
                fixture,
            }
        };
        rig.warm_up().await.unwrap();
        rig
    }

    /// A driver may make the first use of a kernel, its own too, wait for every gate.
    async fn warm_up(&self) -> Result<()> {
        let stream = self.stream();
        let (mut a, b) = (self.word(0).await, self.word(1).await);
        stream.launch(&self.count, one(), (&mut a, 0)).await?;
        stream.launch(&self.stir, one(), (&mut a, 0)).await?;
        stream.launch(&self.blend, one(), (&b, &b, &mut a)).await?;
        stream.launch(&self.spin, one(), (0,)).await?;
        stream.copy(&mut a, &b).await?;
        stream.download(&a).await.map(drop)
    }

    /// A buffer of one element.
    pub async fn word(&self, value: u32) -> Buffer<u32> {
        let stream = self.stream();
        let mut buffer = stream.zeros(1).await.unwrap();
        stream.fill(&mut buffer, value).await.unwrap();
        buffer
    }

    /// The first element, read from outside any scope.
    pub async fn read(&self, slice: &DeviceSlice<u32>) -> Result<u32> {
        Ok(self.stream().download(slice).await?[0])
    }

    /// A gate behind which all later work stays in the backlog, since a large pageable copy waits
    /// for its stream to drain.
    pub async fn dam(&self, stream: &Stream) -> Gate {
        let gate = self.gate(stream).await;
        gate.reached().await;
        stream.upload(vec![0_u8; MIB]).detach().unwrap();
        gate
    }
}

impl Deref for Rig {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

/// The shape of one thread.
pub fn one() -> Shape {
    Shape::new(1, 1)
}

/// What the kernel `stir` makes of a word.
pub fn stirred(word: u32, salt: u32) -> u32 {
    word.wrapping_mul(31).wrapping_add(salt)
}

/// What the kernel `blend` makes of a word.
pub fn blended(a: u32, b: u32, into: u32) -> u32 {
    let terms = [into.wrapping_mul(7), a.wrapping_mul(3), b];
    terms.into_iter().fold(1, u32::wrapping_add)
}

pub async fn succeed() -> Result<()> {
    Ok(())
}

pub async fn never() -> Result<()> {
    pending().await
}

/// Lets the executor's timer tick, and gives the library's threads a chance to do wrong.
pub async fn tick() {
    for _ in 0..10 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// The error itself, or the first failure behind it if it is poison.
pub fn origin(error: Error) -> Error {
    match error {
        Error::Poisoned { cause, .. } => (*cause).clone(),
        error => error,
    }
}
