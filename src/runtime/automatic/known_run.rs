//! A run that has come more than once: how long it takes, and its graphs.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use crate::runtime::KernelCode;
use crate::runtime::driver_access::DriverAccess;
use crate::runtime::graph_cache::{ChainContents, GraphCache};

/// A run leaves as a graph only if this many executions in a row have been short.
const SHORT_EXECUTIONS: u32 = 8;
/// Once the host's clock has been too coarse for a run, the device's times this many executions.
const TIMED_EXECUTIONS: u32 = 256;

pub(in crate::runtime) struct KnownRun {
    pub graphs: GraphCache<ChainContents>,
    short_in_a_row: AtomicU32,
    left_to_time: AtomicU32,
    /// Keeps the addresses in its key from being given to other kernels.
    _kernels: Vec<Weak<KernelCode>>,
}

impl KnownRun {
    pub(super) fn new(device: &Arc<DriverAccess>, kernels: Vec<Weak<KernelCode>>) -> Arc<Self> {
        Arc::new(Self {
            graphs: GraphCache::new(device, usize::MAX),
            short_in_a_row: AtomicU32::new(0),
            left_to_time: AtomicU32::new(0),
            _kernels: kernels,
        })
    }

    /// Whether it may leave as a graph.
    #[inline]
    pub(in crate::runtime) fn is_short(&self) -> bool {
        self.short_in_a_row.load(Relaxed) >= SHORT_EXECUTIONS
    }

    pub(super) fn note_execution(&self, is_short: bool) {
        let next = |count: u32| match is_short {
            true => (count < SHORT_EXECUTIONS).then_some(count + 1),
            false => Some(0),
        };
        _ = self.short_in_a_row.fetch_update(Relaxed, Relaxed, next);
    }

    /// Whether an execution has lately seemed long to the host.
    pub(in crate::runtime) fn needs_device_clock(&self) -> bool {
        self.left_to_time.load(Relaxed) > 0
    }

    /// Notes whether the host's clock was enough to show that an execution was short.
    pub(super) fn note_host_clock(&self, was_enough: bool) {
        let next = |left: u32| match was_enough {
            true => left.checked_sub(1),
            false => Some(TIMED_EXECUTIONS),
        };
        _ = self.left_to_time.fetch_update(Relaxed, Relaxed, next);
    }
}
