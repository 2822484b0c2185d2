//! A snapshot of a device's load.

use std::sync::atomic::Ordering::Relaxed;

use super::{Device, MemoryUsage};

/// What a device is doing, and has done. It comes from [`Device::metrics`].
///
/// The counts are of operations on streams, each fused task and each wait among them, and cover
/// every handle to the physical device for as long as any is open. They are read one after the
/// other, so under load they may not add up exactly.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Metrics {
    /// Operations that the driver has, and whose end has not been noticed yet.
    pub in_flight: u64,
    /// Operations that wait in a backlog, or that the library's threads are carrying out.
    pub backlog: u64,
    /// Operations that have ended, in any way. A call that was refused is not one.
    pub completed: u64,
    /// Those of `completed` that failed or were withdrawn.
    pub failed: u64,
    /// How often the thread that polls the device has woken. It stands still while that is idle.
    pub reactor_wakeups: u64,
    /// Runs of detached operations that have left as one automatic graph.
    pub graph_hits: u64,
    /// Such runs whose operations have left one by one: they were new or long, or no graph was free.
    pub graph_misses: u64,
    /// Automatic graphs that have been built.
    pub graph_builds: u64,
    /// Automatic graphs that exist now. There are at most 512.
    pub graphs: u64,
    /// What this handle's pools hold.
    pub memory: MemoryUsage,
}

impl Device {
    /// Takes a snapshot. It makes no driver call, and takes time in proportion to the number of
    /// streams, whatever is pending on them.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let device = async_hip::Device::open("cpu:7").await?;
    /// let _buffer = device.stream().zeros::<u8>(4096).await?;
    /// let metrics = device.metrics();
    /// assert_eq!((metrics.completed, metrics.failed), (1, 0));
    /// assert_eq!(metrics.in_flight + metrics.backlog, 0);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn metrics(&self) -> Metrics {
        let counters = self.engine().counters();
        let (mut backlog, mut in_flight) = (0, counters.joiners_in_flight());
        let mut graphs = 0;
        if !crate::sys::is_forked() {
            graphs = self.engine().history.graphs() as u64;
            for (waiting, submitted) in self.engine().streams().iter().map(|queue| queue.depths()) {
                backlog += waiting;
                in_flight += submitted;
            }
        }
        let (tally, history) = (counters.tally(), &self.engine().history);
        Metrics {
            in_flight,
            backlog,
            completed: tally.completed,
            failed: tally.failed,
            reactor_wakeups: counters.wakeups(),
            graph_hits: history.hits.load(Relaxed),
            graph_misses: history.misses.load(Relaxed),
            graph_builds: history.builds.load(Relaxed),
            graphs,
            memory: self.memory_usage(),
        }
    }
}
