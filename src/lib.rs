//! GPU work as ordinary async Rust, on AMD, NVIDIA and the CPU.
//!
//! Every kernel launch and copy is a future. No call blocks its thread, any future may be dropped or
//! forgotten, and every future resolves, also after a device fault.
//!
//! ```
//! use async_hip::{Device, Out};
//!
//! # #[tokio::main] async fn main() -> async_hip::Result<()> {
//! let gpu = Device::best().await?;
//! let module = gpu.compile(r#"
//!     __global__ void square(int* data, size_t len) {
//!         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
//!         if (i < len) data[i] *= data[i];
//!     }"#).await?;
//! // SAFETY: `square` stays within `data`, for any launch shape.
//! let square = unsafe { module.kernel::<(Out<[i32]>,)>("square")? };
//!
//! let stream = gpu.stream();
//! let mut data = stream.upload(vec![1, 2, 3]).await?;
//! stream.launch(&square, data.len(), (&mut data,)).await?;
//! assert_eq!(stream.download(&data).await?, [1, 4, 9]);
//! # Ok(()) }
//! ```
//!
//! | Start at | For |
//! |---|---|
//! | [`Device`] | Opening a GPU, its settings and its health |
//! | [`Module`] | Compiling and loading kernels |
//! | [`Stream`] | Launches, copies and fills |
//! | [`Routine`] | Kernels and Rust closures behind one handle |
//! | [`Op`] | Awaiting, detaching and cancelling them |
//! | [`Scope`] | GPU and CPU subtasks in one group |
//! | [`Graph`] | Recording work once and replaying it |
//! | [`Enqueue`] | One function that can be run, scoped or recorded |
//! | [`Task`], [`Parent`] | Many small tasks to a launch, and kernels that spawn tasks |
//! | [`Buffer`], [`PinnedBuffer`] | Memory |
//! | [`Stream::call_foreign`], [`Device::adopt`] | Other libraries' work, streams and memory |
//! | [`Timeline`], [`Metrics`] | Watching what runs |
//! | [`BackendReport`] | Which libraries were found, and the quirks in force |
//!
//! The manual is the folder `docs` of the package. It starts at `guide.md`.
//!
//! Elements and by-value arguments are described by the traits of [`bytemuck`], the only other
//! crate in the default API.
//!
//! # Features
//!
//! - `decompression`, on by default: loading compressed fatbins and offload bundles. Without it they
//!   are refused with [`Error::InvalidModule`].
//! - `test-util`: the `testing` module, a simulated device that can be held up and made to fail.
//! - `hip-sys`: conversions of [`DevicePtr`], [`RawStream`] and [`RawEvent`] to and from that
//!   crate's types. It needs ROCm to build.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("async-hip runs on 64-bit Linux only");

mod backend;
mod compile;
mod completion;
mod device;
mod error;
mod graph;
mod interop;
mod kernel;
mod memory;
mod routine;
mod runtime;
mod scope;
mod stream;
mod sys;
mod task;
#[cfg(feature = "test-util")]
pub mod testing;
mod trace;

pub use bytemuck;

pub use backend::{DeviceId, DeviceInfo, Limits, Priority};
pub use compile::{Backend, Source};
pub use completion::{Event, Op, Timing};
pub use device::{
    BackendReport, Device, DeviceBuilder, MemoryUsage, Metrics, PoolUsage, QuirkReport, Selector,
};
pub use error::{ClosureError, Error, Result};
pub use graph::{
    CopyNode, DownloadNode, Downloads, FillNode, Graph, GraphBuilder, LaunchNode, Node, UploadNode,
};
pub use interop::{DevicePtr, RawEvent, RawStream, Uses};
pub use kernel::{
    Arguments, AsArgs, Atomic, Dim3, Global, In, Kernel, LaunchShape, Module, Optional, Out, Param,
    Precompiled, Shape, Signature, UntypedKernel, WriteOnly,
};
pub use memory::{Buffer, DeviceSlice, HostBuffer, HostBufferMut, PinnedBuffer, View, ViewMut};
pub use routine::Routine;
pub use runtime::{Admission, Permit, Polling};
pub use scope::{Child, Latch, Scope, ScopeOptions, Token};
pub use stream::{Enqueue, HostRange, Stream, Transfer, TransferError};
pub use sys::library::LibraryReport;
pub use task::{Parent, Task, TaskQueue, Values};
pub use trace::Timeline;

/// Runs the manual's code as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/scopes.md")]
#[doc = include_str!("../docs/services.md")]
#[doc = include_str!("../docs/serving-a-model.md")]
#[doc = include_str!("../docs/observing.md")]
#[doc = include_str!("../docs/graphs.md")]
#[doc = include_str!("../docs/tasks.md")]
#[doc = include_str!("../docs/spawning.md")]
#[doc = include_str!("../docs/interop.md")]
#[doc = include_str!("../docs/kernels.md")]
#[doc = include_str!("../docs/dialect.md")]
#[doc = include_str!("../docs/migrating.md")]
#[doc = include_str!("../docs/reference/spawning.md")]
#[doc = include_str!("../docs/reference/interop.md")]
struct Manual;
