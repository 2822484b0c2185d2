//! Raw addresses.

use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;

use crate::error::Result;
use crate::memory::{DeviceSlice, PinnedBuffer};

/// An address that kernels can use: a `hipDeviceptr_t` or `CUdeviceptr`. It keeps nothing alive.
///
/// It is [`Pod`], so it can be a kernel's argument, or a field of one.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// use async_hip::DevicePtr;
///
/// let buffer = gpu.stream().zeros::<f32>(8).await?;
/// let third = buffer.slice(2..)?.as_device_ptr();
/// assert_eq!(third, DevicePtr::from_address(buffer.as_device_ptr().address() + 8));
///
/// let mut pinned = gpu.pinned::<f32>(8).await?;
/// assert_eq!(pinned.as_device_ptr(), DevicePtr::from_raw(pinned.as_mut_ptr().cast()));
/// assert_eq!(pinned.as_device_ptr().as_raw(), pinned.as_mut_ptr().cast());
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct DevicePtr(pub(super) usize);

// SAFETY: it is a transparent wrapper around an integer.
unsafe impl bytemuck::Zeroable for DevicePtr {}
// SAFETY: as above.
unsafe impl Pod for DevicePtr {}

impl DevicePtr {
    /// Wraps a pointer to device or pinned memory.
    pub fn from_raw(pointer: *mut c_void) -> Self {
        Self(pointer.expose_provenance())
    }

    /// The pointer, as HIP and the CUDA runtime take it.
    pub fn as_raw(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0)
    }

    /// Wraps a `CUdeviceptr`.
    pub fn from_address(address: u64) -> Self {
        Self(address as usize)
    }

    /// The address, as CUDA's driver takes it.
    pub fn address(self) -> u64 {
        self.0 as u64
    }
}

impl<T: Pod> DeviceSlice<T> {
    /// The address of the first element. The library knows nothing of what is done through it,
    /// unless that is declared, with [`Uses`](crate::Uses) or [`Arguments`](crate::Arguments).
    /// See [`DevicePtr`] for an example.
    ///
    /// A buffer from [`scratch`](crate::Device::scratch),
    /// [`enqueue_zeros`](crate::Stream::enqueue_zeros) or
    /// [`enqueue_upload`](crate::Stream::enqueue_upload) may have no memory yet, so use
    /// [`device_ptr`](Self::device_ptr) for those. This method would return null. Work that names
    /// the buffer in `Uses` or `Arguments` is then refused with
    /// [`NoAddress`](crate::Error::NoAddress), until `device_ptr` has been awaited on any part of
    /// the same allocation. After that nothing stops the null pointer, so take the address again.
    /// Typed launches are never checked.
    pub fn as_device_ptr(&self) -> DevicePtr {
        DevicePtr(self.region().address_now())
    }

    /// Like [`as_device_ptr`](Self::as_device_ptr), but first waits until the buffer has its
    /// memory. It waits for no operation on the buffer.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory), or whatever else made the allocation fail.
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let workspace = gpu.scratch::<u8>(4096)?;
    /// let pointer = workspace.device_ptr().await?;
    /// assert_eq!(pointer, workspace.as_device_ptr());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn device_ptr(&self) -> impl Future<Output = Result<DevicePtr>> + Send {
        let address = self.region().address_when_allocated();
        async { address.await.map(DevicePtr) }
    }
}

impl<T: Pod> PinnedBuffer<T> {
    /// The address at which devices of its backend reach the first element. The library knows
    /// nothing of what is done through it. See [`DevicePtr`] for an example.
    pub fn as_device_ptr(&self) -> DevicePtr {
        // The whole allocation's provenance is exposed already, and not just for reading.
        DevicePtr(self.as_ptr().addr())
    }
}
