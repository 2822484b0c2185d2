//! A device with the suite's kernels, and ways to teach it a run.

use std::cell::Cell;
use std::ops::{Deref, Sub};
use std::time::{Duration, Instant};

use async_hip::{Device, DeviceBuilder, DevicePtr, Kernel, Module, Out, Shape};

use crate::host_gate::HostGates;
use crate::latch::Latch;
use crate::support::runner::{PATIENCE, block_on, in_time};
use crate::support::{self, Fixture};

/// How many kernels `mix_{n}` there are.
pub const KERNELS: usize = 22;
/// Several times what a short run needs to get its graph on a quiet machine.
pub const PLENTY: u32 = 40;

pub type Mix = Kernel<(Out<[u32]>, u32)>;

pub struct Rig {
    pub mix: [Mix; KERNELS],
    pub mix_latched: Kernel<(Out<[u32]>, u32, DevicePtr)>,
    pub module: Module,
    pub gates: HostGates,
    // Last, so that the next test gets the GPU only when the module is on its way out.
    fixture: Fixture,
}

/// The metrics of automatic graphs. On a GPU, earlier tests count too, so use differences.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub hits: u64,
    pub misses: u64,
    pub builds: u64,
}

/// Automatic graphs are off by default on AMD.
pub fn settings() -> DeviceBuilder {
    Device::builder().launch_as_graphs(true)
}

pub fn run(test: impl AsyncFnOnce(&Rig)) {
    run_with(settings(), test);
}

pub fn run_with(settings: DeviceBuilder, test: impl AsyncFnOnce(&Rig)) {
    run_on(support::device_with(settings), test);
}

pub fn run_simulated(test: impl AsyncFnOnce(&Rig)) {
    run_on(support::simulated(settings()), test);
}

/// Neither the wait for the device nor compiling counts toward the time-out.
fn run_on(fixture: impl Future<Output = Fixture>, test: impl AsyncFnOnce(&Rig)) {
    block_on(async {
        let gpu = Rig::new(fixture.await).await;
        in_time(test(&gpu)).await;
    });
}

/// A number that no earlier call on this thread has returned, so that stale arguments show.
pub fn fresh_value() -> u32 {
    thread_local!(static LAST: Cell<u32> = const { Cell::new(0) });
    LAST.set(LAST.get() + 100);
    LAST.get()
}

impl Rig {
    pub async fn new(fixture: Fixture) -> Self {
        let module = (fixture.module(include_str!("../kernels/automatic.hip"))).await;
        // SAFETY: they stay within their slices, and the only pointers given are those of latches.
        let rig = unsafe {
            Self {
                mix: std::array::from_fn(|n| module.kernel(&format!("mix_{n}")).unwrap()),
                mix_latched: module.kernel("mix_latched").unwrap(),
                gates: HostGates::new().await,
                module,
                fixture,
            }
        };
        rig.warm_up().await;
        rig
    }

    /// A kernel's first launch joins no run, and may wait for every gate. Nor do the first small
    /// copies, which find no pinned memory.
    async fn warm_up(&self) {
        let (stream, shape) = (self.stream(), Shape::new(1, 1));
        let mut word = stream.upload([0]).await.unwrap();
        for kernel in &self.mix {
            stream.launch(kernel, shape, (&mut word, 0)).await.unwrap();
        }
        let arguments = (&mut *word, 0, Latch::new(self).await.address());
        let latched = stream.launch(&self.mix_latched, shape, arguments);
        latched.await.unwrap();
        self.gate(&stream).await.open().await;
        stream.download(&word).await.unwrap();
    }

    pub fn counts(&self) -> Counts {
        let metrics = self.metrics();
        Counts {
            hits: metrics.graph_hits,
            misses: metrics.graph_misses,
            builds: metrics.graph_builds,
        }
    }

    /// Repeats `request`, with a fresh value each time, until it has gone as exactly one graph.
    pub async fn until_hit(&self, request: impl AsyncFnMut(u32)) {
        let is_one_hit = |last: Counts, _| (last.hits, last.misses) == (1, 0);
        self.until(is_one_hit, request).await;
    }

    /// Repeats `request` until `is_enough` accepts the counts of the last execution and of all.
    pub async fn until(
        &self,
        is_enough: impl Fn(Counts, Counts) -> bool,
        mut request: impl AsyncFnMut(u32),
    ) {
        let (start, began) = (self.counts(), Instant::now());
        loop {
            let before = self.counts();
            request(fresh_value()).await;
            let (last, all) = (self.counts() - before, self.counts() - start);
            if is_enough(last, all) {
                return;
            }
            let has_time = began.elapsed() < PATIENCE - Duration::from_secs(20);
            assert!(has_time, "the last request had {last:?}, and all {all:?}");
        }
    }
}

impl Deref for Rig {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

impl Sub for Counts {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            hits: self.hits - earlier.hits,
            misses: self.misses - earlier.misses,
            builds: self.builds - earlier.builds,
        }
    }
}
