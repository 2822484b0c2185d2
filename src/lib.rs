//! GPU work as ordinary async Rust.

mod device;
mod driver;
mod error;
mod interop;
mod kernel;
mod memory;
mod os;
mod queue;
mod reactor;
mod stream;
mod sync;
#[cfg(feature = "test-util")]
pub mod testing;

pub use device::{Device, DeviceBuilder, MemoryUsage, PoolUsage, Selector};
pub use driver::{Backend, DeviceId, DeviceInfo, Limits, Source};
pub use error::{Error, Result};
pub use interop::{DevicePtr, RawStream};
pub use kernel::{
    Arguments, Atomic, Dim3, Global, In, Kernel, LaunchShape, Module, Out, Param, Precompiled,
    Shape, Signature, UntypedKernel,
};
pub use memory::{Buffer, DeviceSlice, HostBuffer, HostBufferMut, PinnedBuffer, View, ViewMut};
pub use queue::{Admission, Permit};
pub use reactor::{Event, Op, Polling};
pub use stream::{Stream, Transfer, TransferError};
