//! Host memory that a device can copy to and from directly.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use bytemuck::Pod;

use super::{byte_len, slice};
use crate::backend::Backend;
use crate::completion::{self, Op, Promise};
use crate::device::{Device, Owner, SMALL_BLOCK};
use crate::error::Result;
use crate::runtime::{Arrival, Hold};

/// Page-locked host memory, which is copied at the full speed of the bus. It dereferences to `[T]`.
///
/// It moves into a copy and comes back from it, so it cannot be touched in flight. It is pinned
/// for every device of the backend that it came from; other devices treat it as ordinary memory.
/// Dropping it never waits.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// # let stream = gpu.stream();
/// let mut buffer = stream.zeros::<u8>(3).await?;
/// let mut host = gpu.pinned::<u8>(3).await?;
/// host.copy_from_slice(b"abc");
/// let mut host = stream.upload_into(&mut buffer, host).await?;
/// host.fill(0);
/// assert_eq!(*stream.download_into(&buffer, host).await?, *b"abc");
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct PinnedBuffer<T> {
    elements: NonNull<[T]>,
    /// Empty buffers have no memory.
    owner: Option<Owner>,
    backend: Backend,
}

// SAFETY: it owns its elements as a `Box<[T]>` does.
unsafe impl<T: Send> Send for PinnedBuffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for PinnedBuffer<T> {}

impl Device {
    /// Allocates `len` zeroed elements of pinned memory.
    ///
    /// While the driver pins new memory, no work reaches the device, though calls still return at
    /// once. So dropped buffers are kept for reuse. If they must be freed to keep within
    /// [`pinned_limit`](crate::DeviceBuilder::pinned_limit), that hold-up lasts until the running
    /// kernels have ended.
    ///
    /// See [`PinnedBuffer`] for an example.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory),
    /// [`Error::SizeOverflow`](crate::Error::SizeOverflow), or the device's error.
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the memory goes back to the pool once it has come.
    pub fn pinned<T: Pod + Send>(&self, len: usize) -> Op<PinnedBuffer<T>> {
        Op::attempt(|| {
            self.0.group.check_open()?;
            let bytes = byte_len::<T>(len)?;
            let owner = (bytes > 0).then(|| self.0.pinned_memory.allocate(bytes));
            let owner = owner.transpose()?;
            let arrival = owner
                .as_ref()
                .and_then(|o| o.allocation().arrival().cloned());

            let (promise, op) = Promise::new();
            if let Some(arrival) = &arrival {
                Arrival::note_dependent(arrival, op.completion());
            }
            let (device, awaited) = (self.clone(), arrival.clone());
            let deliver = move || {
                promise.keep(|| {
                    arrival.map_or(Ok(()), |arrival| arrival.result())?;
                    device.engine().health().check()?;
                    // SAFETY: the allocation is for `len` elements, and its memory has come.
                    Ok(unsafe { PinnedBuffer::zeroed(owner, len, device.id().backend()) })
                });
            };
            if awaited.is_none() && bytes <= SMALL_BLOCK {
                deliver();
            } else {
                let device = self.clone();
                completion::when_all_done(awaited, move || device.0.staging.workers.run(deliver));
            }
            Ok(op)
        })
    }
}

impl<T: Pod> PinnedBuffer<T> {
    /// # Safety
    ///
    /// `owner` has pinned memory for `len` elements, or `len` is zero.
    unsafe fn zeroed(owner: Option<Owner>, len: usize, backend: Backend) -> Self {
        // SAFETY: the caller's promise.
        let buffer = unsafe { Self::at(owner, 0, len, backend) };
        // SAFETY: the memory is large enough, aligned for any element, and this buffer's alone.
        unsafe { buffer.elements.cast::<T>().write_bytes(0, len) };
        buffer
    }

    /// # Safety
    ///
    /// `owner` has pinned memory for `len` elements at the aligned byte `offset`, which nothing
    /// else uses, or `len` is zero.
    pub(crate) unsafe fn at(
        owner: Option<Owner>,
        offset: usize,
        len: usize,
        backend: Backend,
    ) -> Self {
        let address = owner
            .as_ref()
            .map_or(0, |o| o.allocation().address() + offset);
        let start = NonNull::<T>::new(ptr::with_exposed_provenance_mut(address));
        let start = start.unwrap_or(NonNull::dangling());
        Self {
            elements: NonNull::slice_from_raw_parts(start, len),
            owner,
            backend,
        }
    }

    /// Moves the elements from `at` on into a buffer of their own, without copying them. This is
    /// how to work on one part while another is in flight.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`](crate::Error::OutOfRange), with the buffer unchanged.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let mut front = gpu.pinned::<u8>(3).await?;
    /// let mut back = front.split_off(1)?;
    /// back.fill(7);
    /// front.unsplit(back).expect("it follows `front`");
    /// assert_eq!(*front, [0, 7, 7]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn split_off(&mut self, at: usize) -> Result<Self> {
        let back = slice::resolve(at.., self.len())?;
        let start = self.elements.cast::<T>();
        self.elements = NonNull::slice_from_raw_parts(start, at);
        Ok(Self {
            // SAFETY: `at` is at most the old length.
            elements: NonNull::slice_from_raw_parts(unsafe { start.add(at) }, back.len()),
            owner: self.owner.clone(),
            backend: self.backend,
        })
    }

    /// Undoes [`split_off`](Self::split_off), which has an example.
    ///
    /// # Errors
    ///
    /// Gives `back` back, unless it is the part that follows this one.
    pub fn unsplit(&mut self, back: Self) -> Result<(), Self> {
        let allocation = |buffer: &Self| buffer.owner.as_ref().map(|o| Arc::as_ptr(o.allocation()));
        if allocation(self) != allocation(&back) || self.as_ptr_range().end != back.as_ptr() {
            return Err(back);
        }
        self.elements =
            NonNull::slice_from_raw_parts(self.elements.cast(), self.len() + back.len());
        Ok(())
    }

    /// Lets go of the memory.
    pub(super) fn clear(&mut self) {
        // SAFETY: the length is zero.
        *self = unsafe { Self::at(None, 0, 0, self.backend) };
    }

    /// The memory's owner, if a device of `backend` can reach it.
    pub(crate) fn owner_for(&self, backend: Backend) -> Option<&Owner> {
        let is_reachable = backend == self.backend || backend == Backend::Cpu;
        self.owner.as_ref().filter(|_| is_reachable)
    }

    /// What keeps the memory alive during a copy, if a device of `backend` can reach it.
    pub(super) fn owner_mut(&mut self) -> Option<&mut Owner> {
        self.owner.as_mut()
    }

    pub(super) fn hold_for(&self, backend: Backend) -> Option<Hold> {
        Some(self.owner_for(backend)?.allocation().clone())
    }
}

impl<T> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are initialised, and a copy that writes them owns the buffer.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above, and no other buffer has these elements.
        unsafe { self.elements.as_mut() }
    }
}

impl<T> AsRef<[T]> for PinnedBuffer<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T> AsMut<[T]> for PinnedBuffer<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = std::any::type_name::<T>();
        write!(f, "PinnedBuffer([{element}; {}])", self.len())
    }
}
