//! A part of owned host memory.

use std::fmt;
use std::ops::{Range, RangeBounds};

use super::TransferError;
use crate::backend::Backend;
use crate::device::Owner;
use crate::memory::{self, HostBuffer, HostBufferMut, Readable, Writable};
use crate::runtime::Hold;

/// Host memory of which a copy uses only a range. It is a [`HostBuffer`], or a [`HostBufferMut`],
/// if the whole is.
///
/// With an `Arc`, several copies can each read a part, and nothing is cloned.
///
/// ```
/// # futures::executor::block_on(async {
/// # let stream = async_hip::Device::best().await?.stream();
/// use async_hip::HostRange;
///
/// let shared = std::sync::Arc::new(vec![1, 2, 3, 4]);
/// let shard = stream.upload(HostRange::new(shared.clone(), 2..)?).await?;
///
/// let middle = stream.download_into(&shard, HostRange::new([0; 4], 1..3)?).await?;
/// assert_eq!(middle.into_inner(), [0, 3, 4, 0]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct HostRange<H> {
    host: H,
    range: Range<usize>,
}

impl<H> HostRange<H> {
    /// The elements of `host` at `range`.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange), with `host`.
    pub fn new<T>(host: H, range: impl RangeBounds<usize>) -> Result<Self, TransferError<H>>
    where
        H: HostBuffer<T>,
    {
        match memory::resolve(range, host.elements().len()) {
            Ok(range) => Ok(Self { host, range }),
            Err(error) => Err(TransferError { error, host }),
        }
    }

    /// The whole memory.
    pub fn into_inner(self) -> H {
        self.host
    }
}

impl<T, H: HostBuffer<T>> HostBuffer<T> for HostRange<H> {}
impl<T, H: HostBufferMut<T>> HostBufferMut<T> for HostRange<H> {}

impl<T, H: HostBuffer<T>> Readable<T> for HostRange<H> {
    fn elements(&self) -> &[T] {
        &self.host.elements()[self.range.clone()]
    }

    fn pinned_for(&self, backend: Backend) -> Option<Hold> {
        self.host.pinned_for(backend)
    }

    fn owner_mut(&mut self) -> Option<&mut Owner> {
        self.host.owner_mut()
    }

    fn bytes_to_free(&self) -> usize {
        self.host.bytes_to_free()
    }
}

impl<T, H: HostBufferMut<T>> Writable<T> for HostRange<H> {
    fn elements_mut(&mut self) -> &mut [T] {
        &mut self.host.elements_mut()[self.range.clone()]
    }

    fn forfeit(&mut self) {
        self.host.forfeit();
        if self.host.elements().is_empty() {
            self.range = 0..0;
        }
    }
}

impl<H> fmt::Debug for HostRange<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostRange")
            .field("range", &self.range)
            .finish_non_exhaustive()
    }
}
