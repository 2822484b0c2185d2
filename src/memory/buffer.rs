//! Owned device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::{Allocation, Backing, DeviceSlice, Region, byte_len};
use crate::device::{Device, Owner};
use crate::error::Result;

/// Elements in device memory, owned. It dereferences to [`DeviceSlice`].
///
/// It comes from [`Stream::zeros`](crate::Stream::zeros) or
/// [`Stream::upload`](crate::Stream::upload), or with no await from
/// [`Stream::enqueue_zeros`](crate::Stream::enqueue_zeros),
/// [`Stream::enqueue_upload`](crate::Stream::enqueue_upload) or [`Device::scratch`]. It works on
/// every stream of its device. Dropping it never waits: the memory goes back to the pool when the
/// last operation on it has finished.
///
/// ```
/// # futures::executor::block_on(async {
/// # let stream = async_hip::Device::best().await?.stream();
/// let buffer = stream.upload(vec![1, 2, 3]).await?;
/// let download = stream.download(&buffer);
/// drop(buffer); // The download keeps the memory.
/// assert_eq!(download.await?, [1, 2, 3]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct Buffer<T> {
    region: Region,
    /// Empty buffers have no memory.
    owner: Option<Owner>,
    element: PhantomData<T>,
}

impl Device {
    /// Allocates `len` elements that can be used at once, and does not fill them. Nothing is queued.
    ///
    /// The elements are born [poisoned](crate::Error::Poisoned), so that nobody sees the bytes that
    /// another buffer left there. Reading one fails until a fill, a copy, an upload or a
    /// [`WriteOnly`](crate::WriteOnly) parameter has overwritten it. An [`Out`](crate::Out) or an
    /// [`Atomic`](crate::Atomic) counts as a read. A buffer that is never written is no error.
    ///
    /// If the pool has no block at hand, operations on the buffer wait until it has one. Where memory
    /// is short, that is a wait for buffers that are already dropped, and for no others.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if live buffers leave no room within the device's
    /// limit, [`SizeOverflow`](crate::Error::SizeOverflow), or the device's error if it has failed
    /// or is shut down. If the driver refuses the memory later, every operation on the buffer fails
    /// with `OutOfMemory`.
    ///
    /// They also fail so if the buffer has to wait for dropped buffers while a routine's closure or a
    /// CPU task needs it, since the work on those may be waiting for that code. It is enough that the
    /// code has allocated the buffer or queued work on it. If the code waits for the buffer only
    /// through other work, the allocation gets half a second. The failure is final, for every user of
    /// the buffer. To rule it out, await [`device_ptr`](DeviceSlice::device_ptr) before you share it.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// let mut scratch = gpu.scratch::<u32>(4)?;
    /// stream.fill(&mut scratch.slice_mut(..2)?, 7).detach()?;
    /// assert_eq!(stream.download(&scratch.slice(..2)?).await?, [7, 7]);
    ///
    /// let error = stream.download(&scratch).await.unwrap_err();
    /// assert!(error.to_string().contains("never written"));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::unwritten(self, len)?;
        buffer.region.mark_unwritten();
        Ok(buffer)
    }
}

impl<T: Pod> Buffer<T> {
    /// A buffer with stale contents, whose memory may not have been allocated yet. The user may get
    /// it only poisoned, or from an operation that has overwritten it.
    pub(crate) fn unwritten(device: &Device, len: usize) -> Result<Self> {
        device.0.group.check_open()?;
        let bytes = byte_len::<T>(len)?;
        let owner = (bytes > 0).then(|| device.0.device_memory.allocate(bytes));
        let owner = owner.transpose()?;
        let backing = match &owner {
            Some(owner) => Backing::Pool(owner.allocation().clone()),
            None => Backing::Empty,
        };
        Ok(Self {
            region: Allocation::whole(device.engine().clone(), backing, bytes),
            owner,
            element: PhantomData,
        })
    }

    /// The same memory, which must hold whole, aligned elements of `U`.
    pub(crate) fn retype<U>(self) -> Buffer<U> {
        Buffer {
            region: self.region,
            owner: self.owner,
            element: PhantomData,
        }
    }

    /// A buffer of memory that is no pool's. `region` holds whole, aligned elements.
    pub(crate) fn unpooled(region: Region) -> Self {
        Self {
            region,
            owner: None,
            element: PhantomData,
        }
    }

    /// Moves the elements from `at` on into a buffer of their own, without copying them.
    ///
    /// The memory is freed when both parts are gone.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`](crate::Error::OutOfRange), with the buffer unchanged.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let mut front = stream.upload([1, 2, 3]).await?;
    /// let mut back = front.split_off(1)?;
    /// stream.fill(&mut back, 0).detach()?;
    /// front.unsplit(back).expect("it follows `front`");
    /// assert_eq!(stream.download(&front).await?, [1, 0, 0]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn split_off(&mut self, at: usize) -> Result<Self> {
        let front = Region::clone(&*self.part(..at)?);
        let back = Region::clone(&*self.part(at..)?);
        self.region = front;
        Ok(Self {
            region: back,
            owner: self.owner.clone(),
            element: PhantomData,
        })
    }

    /// Undoes [`split_off`](Self::split_off), which has an example.
    ///
    /// # Errors
    ///
    /// Gives `back` back, unless it is the part that follows this one.
    pub fn unsplit(&mut self, back: Self) -> Result<(), Self> {
        let follows = self.region.offset() + self.region.bytes() == back.region.offset();
        if follows && self.region.absorb(&back.region) {
            Ok(())
        } else {
            Err(back)
        }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        DeviceSlice::of(&self.region)
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut DeviceSlice<T> {
        DeviceSlice::of_mut(&mut self.region)
    }
}

super::as_device_slice!(mut Buffer<T>);

impl<T: Pod> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Buffer").field(&&**self).finish()
    }
}
