//! A device with the suite's kernels, and a time-out around each test.

// Here, since `interop` includes this file too.
#[path = "background.rs"]
pub mod background;

use std::fmt::Debug;
use std::ops::Deref;
use std::time::Duration;

use async_hip::{Buffer, Device, DeviceBuilder, DeviceSlice, Error, In, Kernel, Op, Out};
use async_hip::{Result, Shape, Stream};
use futures::FutureExt;

use self::background::Background;
pub use crate::support::runner::{block_on, in_time};
use crate::support::{self, Fixture, Gate};

pub const SOURCE: &str = include_str!("../kernels/hazards.hip");
pub const MIB: usize = 1 << 20;
/// The `u32`s in one MiB.
pub const MIB_OF_WORDS: usize = MIB / 4;

type Mirror = (In<[u32]>, Out<[u32]>);

pub struct Rig {
    paint: Kernel<(Out<[u32]>, u32)>,
    mirror: Kernel<Mirror>,
    count: Kernel<(Out<[u32]>, u32)>,
    // Last, so that the next test gets the GPU only when the module is on its way out.
    fixture: Fixture,
}

pub fn run(test: impl AsyncFnOnce(&Rig)) {
    run_with(Device::builder(), test);
}

pub fn run_with(settings: DeviceBuilder, test: impl AsyncFnOnce(&Rig)) {
    run_on(support::device_with(settings), test);
}

pub fn run_simulated(test: impl AsyncFnOnce(&Rig)) {
    run_on(support::simulated(Device::builder()), test);
}

/// The wait for the device does not count toward the time-out.
pub fn run_on(fixture: impl Future<Output = Fixture>, test: impl AsyncFnOnce(&Rig)) {
    block_on(async {
        let fixture = fixture.await;
        in_time(async {
            let gpu = Rig::new(fixture).await;
            let _background = Background::start_if_asked(&gpu.fixture, SOURCE).await;
            test(&gpu).await;
        })
        .await;
    });
}

impl Rig {
    pub async fn new(fixture: Fixture) -> Self {
        let module = fixture.module(SOURCE).await;
        // SAFETY: each kernel checks its index against its slices' lengths.
        let rig = unsafe {
            Self {
                paint: module.kernel("paint").unwrap(),
                mirror: module.kernel("mirror").unwrap(),
                count: module.kernel("count").unwrap(),
                fixture,
            }
        };
        rig.warm_up().await;
        rig
    }

    /// A driver may make the first use of a kernel, its own too, wait for every gate.
    async fn warm_up(&self) {
        let stream = self.stream();
        let mut first = stream.zeros(1).await.unwrap();
        let mut second = filled(&stream, 1, 7).await;
        self.paint(&stream, &mut first, 1).await.unwrap();
        self.count(&stream, &mut first, 1).await.unwrap();
        self.mirror(&stream, &first, &mut second).await.unwrap();
        stream.copy(&mut first, &second).await.unwrap();
    }

    /// Sets every element, with a kernel.
    pub fn paint(&self, stream: &Stream, into: &mut DeviceSlice<u32>, value: u32) -> Op<()> {
        stream.launch(&self.paint, into.len(), (into, value))
    }

    /// Copies, with a kernel.
    pub fn mirror(
        &self,
        stream: &Stream,
        from: &DeviceSlice<u32>,
        into: &mut DeviceSlice<u32>,
    ) -> Op<()> {
        stream.launch(&self.mirror, from.len(), (from, into))
    }

    /// Adds one to `counter` if it stands at `turn`.
    pub fn count(&self, stream: &Stream, counter: &mut DeviceSlice<u32>, turn: u32) -> Op<()> {
        stream.launch(&self.count, Shape::new(1, 1), (counter, turn))
    }

    /// Awaits `launches` short kernels one by one, and checks that each ran.
    pub async fn count_to(&self, launches: u32) {
        let stream = self.stream();
        let mut counter = stream.zeros(1).await.unwrap();
        for turn in 0..launches {
            self.count(&stream, &mut counter, turn).await.unwrap();
        }
        assert_all(&stream, &counter, launches).await;
    }

    /// A gate behind which all later work stays in the backlog, since a large pageable copy waits
    /// for its stream to drain.
    pub async fn dam(&self, stream: &Stream) -> Gate {
        let gate = self.gate(stream).await;
        gate.reached().await;
        stream.upload(vec![0_u8; MIB]).detach().unwrap();
        gate
    }

    /// A dam with a full backlog behind it.
    pub async fn flooded_dam(&self, stream: &Stream) -> Gate {
        let dam = self.dam(stream).await;
        // Jobs that the submitter is looking at leave room for a moment.
        for _ in 0..3 {
            while stream.record_event().is_ok() {}
            tick().await;
        }
        dam
    }
}

impl Deref for Rig {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

pub async fn filled(stream: &Stream, len: usize, value: u32) -> Buffer<u32> {
    let mut buffer = stream.zeros(len).await.unwrap();
    stream.fill(&mut buffer, value).await.unwrap();
    buffer
}

pub async fn assert_all(stream: &Stream, slice: &DeviceSlice<u32>, expected: u32) {
    let words = stream.download(slice).await.unwrap();
    assert_eq!(words.len(), slice.len());
    let stray = words.into_iter().find(|&word| word != expected);
    assert_eq!(stray, None, "every word should be {expected}");
}

/// Words that differ from their neighbours, and from those of other seeds.
pub fn pattern(len: usize, seed: u32) -> Vec<u32> {
    (0..len as u32).map(|index| index ^ (seed << 24)).collect()
}

/// Lets the executor's timer tick, and gives the library's threads a chance to do wrong.
pub async fn tick() {
    for _ in 0..10 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// Runs `work` on a new thread, which belongs to no runtime.
pub async fn on_new_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || drop(sender.send(work())));
    receiver.await.expect("the thread panicked")
}

/// The error with which `call` fails at its first poll.
#[track_caller]
pub fn refusal<T: Debug>(call: impl Future<Output = Result<T>>) -> Error {
    // A task that has used up its share of the thread would be made to yield first.
    let result = tokio::task::unconstrained(call).now_or_never();
    result.expect("it should fail at once").unwrap_err()
}

/// The first failure behind a poisoned result.
#[track_caller]
pub fn poison<T>(result: Result<T>) -> Error {
    match result.map(drop) {
        Err(Error::Poisoned { cause, .. }) => (*cause).clone(),
        other => panic!("expected poison, but got {other:?}"),
    }
}

macro_rules! assert_matches {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            other => panic!("expected {}, but got {other:?}", stringify!($pattern $(if $guard)?)),
        }
    };
}
pub(crate) use assert_matches;
