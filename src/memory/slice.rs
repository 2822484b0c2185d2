//! Borrowed ranges of device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, Range, RangeBounds};

use bytemuck::Pod;

use super::Region;
use super::region::Borrowed;
use crate::backend::DeviceId;
use crate::error::{Error, Result};

/// Elements in device memory. It is to [`Buffer`](crate::Buffer) what `[T]` is to `Vec<T>`.
///
/// Operations borrow a slice only for the length of the call: `&` to read it, `&mut` to write it.
/// From then on the library orders each operation after the earlier ones whose bytes it conflicts
/// with, on any stream. Operations on disjoint ranges do not wait for each other.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// # let stream = gpu.stream();
/// let mut buffer = stream.upload(vec![1_i32, 2, 3, 4]).await?;
/// assert_eq!((buffer.len(), buffer.size_in_bytes(), buffer.is_empty()), (4, 16, false));
/// assert_eq!(buffer.device_id(), gpu.id());
///
/// let (front, mut back) = buffer.split_at_mut(2)?;
/// stream.copy(&mut back, &front).detach()?;
/// stream.fill(&mut buffer.slice_mut(3..)?, 0).detach()?;
/// assert_eq!(stream.download(&buffer.slice(1..)?).await?, [2, 1, 0]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[repr(transparent)]
pub struct DeviceSlice<T> {
    element: PhantomData<T>,
    /// Always has one element. The type is unsized so that `mem::swap` cannot move a region out of
    /// its borrow.
    region: [Region],
}

impl<T> DeviceSlice<T> {
    pub(crate) fn of(region: &Region) -> &Self {
        let one: *const [Region] = std::slice::from_ref(region);
        // SAFETY: `Self` is a transparent wrapper around `[Region]`.
        unsafe { &*(one as *const Self) }
    }

    pub(crate) fn of_mut(region: &mut Region) -> &mut Self {
        let one: *mut [Region] = std::slice::from_mut(region);
        // SAFETY: as above.
        unsafe { &mut *(one as *mut Self) }
    }

    pub(crate) fn region(&self) -> &Region {
        &self.region[0]
    }

    /// The same memory, which must hold whole, aligned elements of `U`.
    pub(super) fn retype_mut<U>(&mut self) -> &mut DeviceSlice<U> {
        DeviceSlice::of_mut(&mut self.region[0])
    }
}

impl<T: Pod> DeviceSlice<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.size_in_bytes() / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.size_in_bytes() == 0
    }

    /// The size of all the elements.
    pub fn size_in_bytes(&self) -> usize {
        self.region().bytes()
    }

    /// The device that holds the elements.
    pub fn device_id(&self) -> DeviceId {
        self.region().engine().info().id
    }

    /// Borrows a range for reading.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`].
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        Ok(View(self.part(range)?, PhantomData))
    }

    /// Borrows a range for writing.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`].
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        Ok(ViewMut(self.part(range)?, PhantomData))
    }

    /// Borrows the elements before `mid`, and those from `mid` on, for reading. See
    /// [`chunks`](Self::chunks) for an example.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`].
    pub fn split_at(&self, mid: usize) -> Result<(View<'_, T>, View<'_, T>)> {
        Ok((self.slice(..mid)?, self.slice(mid..)?))
    }

    /// Borrows the elements before `mid`, and those from `mid` on, for writing.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`].
    pub fn split_at_mut(&mut self, mid: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
        let (front, back) = (self.part(..mid)?, self.part(mid..)?);
        Ok((ViewMut(front, PhantomData), ViewMut(back, PhantomData)))
    }

    /// Borrows consecutive ranges of `len` elements for reading. The last may be shorter.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSetting`] if `len` is zero.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let layer = stream.enqueue_upload([1, 2, 3, 4, 10, 20])?;
    /// let (matrix, bias) = layer.split_at(4)?;
    /// let rows = Vec::from_iter(matrix.chunks(2)?);
    /// assert_eq!(stream.download(&rows[1]).await?, [3, 4]);
    /// assert_eq!(stream.download(&bias).await?, [10, 20]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn chunks(&self, len: usize) -> Result<impl ExactSizeIterator<Item = View<'_, T>>> {
        Ok(self.parts(len)?.map(|part| View(part, PhantomData)))
    }

    /// Borrows consecutive ranges of `len` elements for writing. The last may be shorter.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSetting`] if `len` is zero.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let mut buffer = stream.zeros::<u32>(5).await?;
    /// for (value, mut pair) in (1..).zip(buffer.chunks_mut(2)?) {
    ///     stream.fill(&mut pair, value).detach()?;
    /// }
    /// assert_eq!(stream.download(&buffer).await?, [1, 1, 2, 2, 3]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn chunks_mut(
        &mut self,
        len: usize,
    ) -> Result<impl ExactSizeIterator<Item = ViewMut<'_, T>>> {
        Ok(self.parts(len)?.map(|part| ViewMut(part, PhantomData)))
    }

    fn parts(&self, len: usize) -> Result<impl ExactSizeIterator<Item = Borrowed<'_>>> {
        if len == 0 {
            return Err(Error::InvalidSetting {
                what: "length of a chunk",
                value: len.to_string(),
                expected: "1 or more",
            });
        }
        let (region, step) = (self.region(), len.saturating_mul(size_of::<T>()));
        Ok((0..region.bytes()).step_by(step).map(move |start| {
            let end = start.saturating_add(step).min(region.bytes());
            region.borrow_part(start..end)
        }))
    }

    pub(super) fn part(&self, range: impl RangeBounds<usize>) -> Result<Borrowed<'_>> {
        let Range { start, end } = resolve(range, self.len())?;
        let size = size_of::<T>();
        Ok(self.region().borrow_part(start * size..end * size))
    }
}

pub(crate) fn resolve(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    // No buffer is `usize::MAX` long, so saturating cannot turn a bad range into a good one.
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start > end || end > len {
        return Err(Error::OutOfRange { start, end, len });
    }
    Ok(start..end)
}

impl<T: Pod> fmt::Debug for DeviceSlice<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = std::any::type_name::<T>();
        write!(f, "[{element}; {}] on {}", self.len(), self.device_id())
    }
}

/// A range of a [`DeviceSlice`], which has an example, borrowed for reading.
#[derive(Clone)]
pub struct View<'a, T>(Borrowed<'a>, PhantomData<&'a [T]>);

/// A range of a [`DeviceSlice`], which has an example, borrowed for writing.
pub struct ViewMut<'a, T>(Borrowed<'a>, PhantomData<&'a mut [T]>);

impl<T> Deref for View<'_, T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        DeviceSlice::of(&self.0)
    }
}

impl<T> Deref for ViewMut<'_, T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        DeviceSlice::of(&self.0)
    }
}

impl<T> DerefMut for ViewMut<'_, T> {
    fn deref_mut(&mut self) -> &mut DeviceSlice<T> {
        // SAFETY: a device slice is unsized, and never changes its region.
        DeviceSlice::of_mut(unsafe { self.0.as_mut() })
    }
}

/// Implements `AsRef`, and with `mut` also `AsMut`, for a type that dereferences to a slice.
macro_rules! as_device_slice {
    (mut $holder:ty) => {
        $crate::memory::as_device_slice!($holder);

        impl<T> AsMut<DeviceSlice<T>> for $holder {
            fn as_mut(&mut self) -> &mut DeviceSlice<T> {
                self
            }
        }
    };
    ($holder:ty) => {
        impl<T> AsRef<DeviceSlice<T>> for $holder {
            fn as_ref(&self) -> &DeviceSlice<T> {
                self
            }
        }
    };
}
pub(crate) use as_device_slice;

as_device_slice!(mut DeviceSlice<T>);
as_device_slice!(View<'_, T>);
as_device_slice!(mut ViewMut<'_, T>);

impl<T: Pod> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("View").field(&&**self).finish()
    }
}

impl<T: Pod> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewMut").field(&&**self).finish()
    }
}
