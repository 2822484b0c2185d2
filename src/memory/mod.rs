//! Typed device and pinned memory.

mod address;
mod buffer;
mod cast;
mod host;
mod pinned;
mod region;
mod slice;
mod uses;

pub use buffer::Buffer;
pub(crate) use host::sealed::{Readable, Writable};
pub use host::{HostBuffer, HostBufferMut};
pub use pinned::PinnedBuffer;
pub(crate) use region::{Allocation, Backing, Region, byte_len};
pub use slice::{DeviceSlice, View, ViewMut};
pub(crate) use slice::{as_device_slice, resolve};
pub(crate) use uses::Use;
