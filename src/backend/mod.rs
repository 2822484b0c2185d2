//! The backends behind the [`Driver`] trait: `gpu` for HIP and CUDA, `cpu`, and `simulated`.

pub(crate) mod abandoned;
#[cfg(test)]
mod conformance;
mod context;
pub(crate) mod cpu;
mod driver;
mod event_pool;
pub(crate) mod gpu;
mod graph;
mod info;
mod module;
#[cfg(test)]
mod nvidia_tests;
mod owned_step;
mod priority;
mod quirks;
mod raw;
mod signal;
#[cfg(feature = "test-util")]
pub(crate) mod simulated;
mod stream_pool;

pub(crate) use context::{Bound, Context};
pub(crate) use driver::{Driver, PinInPlace};
pub(crate) use event_pool::{EventPool, take_unshared};
pub(crate) use graph::{GraphNode, RawGraph, Step, is_small_transfer};
pub use info::{DeviceId, DeviceInfo, Limits};
pub(crate) use module::{
    GlobalSymbol, InitialValue, KernelSymbol, LoadedModule, RawFunction, RawModule,
};
pub(crate) use owned_step::OwnedStep;
pub use priority::Priority;
pub(crate) use quirks::{Quirk, Quirks};
pub(crate) use raw::{
    ALLOCATION_ALIGN, Direction, Geometry, Pattern, PreviousBinding, RawCopy, RawEvent, RawStream,
};
pub(crate) use signal::{Level, Signal};
pub(crate) use stream_pool::{Offer, StreamPool};

pub use crate::compile::Backend;
use crate::compile::Compiler;
use crate::error::Result;

/// The devices that a backend has. Slow. The CPU backend lists one, but opens any index.
pub(crate) fn discover(backend: Backend) -> Result<Vec<DeviceInfo>> {
    match backend {
        Backend::Cpu => Ok(vec![cpu::describe(0)]),
        Backend::Hip | Backend::Cuda => gpu::discover(backend),
    }
}

/// Slow.
pub(crate) fn open(id: DeviceId) -> Result<Box<dyn Driver>> {
    match id.backend() {
        Backend::Cpu => cpu::open(id.index()),
        Backend::Hip | Backend::Cuda => gpu::open(id),
    }
}

/// The compiler that [`Driver::compile`] uses for this process's devices of `backend`.
pub(crate) fn compiler(backend: Backend) -> Compiler {
    match backend {
        Backend::Cpu => Compiler::new(backend, None),
        Backend::Hip | Backend::Cuda => gpu::compiler(backend),
    }
}
