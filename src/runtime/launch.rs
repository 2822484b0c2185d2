//! A kernel launch as data.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Hold, PackedArguments};
use crate::backend::{Geometry, RawFunction, Step};

/// Arguments take up room in the driver's queue: about an entry for this many bytes.
const ARGUMENT_BYTES_PER_ENTRY: usize = 256;

/// A loaded kernel. It is aligned away from its reference count, which other threads write while a
/// submitter reads the fields.
#[repr(align(128))]
pub(crate) struct KernelCode {
    pub name: String,
    pub raw: RawFunction,
    /// Keeps it loaded.
    pub(super) module: Hold,
    has_run: AtomicBool,
    is_refused_by_graphs: AtomicBool,
}

impl KernelCode {
    pub(crate) fn new(name: String, raw: RawFunction, module: Hold) -> Arc<Self> {
        Arc::new(Self {
            name,
            raw,
            module,
            has_run: AtomicBool::new(false),
            is_refused_by_graphs: AtomicBool::new(false),
        })
    }

    /// A first launch may have to grow the threads' stacks, which waits for the whole device.
    #[inline]
    pub(crate) fn may_stall(&self) -> bool {
        !self.has_run.load(Relaxed)
    }

    #[inline]
    pub(crate) fn note_run(&self) {
        if self.may_stall() {
            self.has_run.store(true, Relaxed);
        }
    }

    /// Whether the driver has refused to put it into a one-node graph that had another kernel.
    #[inline]
    pub(super) fn is_refused_by_graphs(&self) -> bool {
        self.is_refused_by_graphs.load(Relaxed)
    }

    pub(super) fn note_refused_by_graph(&self) {
        self.is_refused_by_graphs.store(true, Relaxed);
    }
}

/// Its shape and arguments have passed their checks, and its binding or its caller has vouched for
/// the kernel.
pub(crate) struct Launch {
    pub kernel: Arc<KernelCode>,
    pub geometry: Geometry,
    pub arguments: PackedArguments,
    /// The user lets it complete together with the launches around it.
    pub may_batch: bool,
}

impl Launch {
    #[inline]
    pub(crate) fn step(&self) -> Step<'_> {
        Step::Launch {
            function: self.kernel.raw,
            geometry: self.geometry,
            arguments: &self.arguments,
        }
    }

    #[inline]
    pub(super) fn weight(&self) -> usize {
        1 + self.arguments.len() / ARGUMENT_BYTES_PER_ENTRY
    }
}
