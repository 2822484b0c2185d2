//! The buffers that foreign work declares.

use std::fmt;

use bytemuck::Pod;

use crate::error::Result;
use crate::memory::{DeviceSlice, Region, Use};
use crate::runtime::{Mode, Request};

/// The buffers that [foreign work](crate::Stream::call_foreign) uses, and how. They are ordered
/// and kept alive as a kernel's arguments are, and borrowed for the call only.
///
/// ```
/// # futures::executor::block_on(async {
/// # let stream = async_hip::Device::best().await?.stream();
/// use async_hip::Uses;
///
/// let input = stream.zeros::<f32>(16).await?;
/// let mut sum = stream.zeros::<f32>(16).await?;
/// let mut scratch = stream.zeros::<u8>(256).await?;
/// let uses = Uses::new().reads(&input).writes(&mut sum).overwrites(&mut scratch);
/// // SAFETY: the closure queues nothing.
/// unsafe { stream.call_foreign(uses, |_| Ok(())) }.await?;
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Default)]
#[must_use]
pub struct Uses<'a>(Vec<(&'a Region, Mode)>);

impl<'a> Uses<'a> {
    /// No buffers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares that the work only reads `slice`.
    pub fn reads<T: Pod>(self, slice: &'a DeviceSlice<T>) -> Self {
        self.with(slice, Mode::Read)
    }

    /// Declares that the work writes `slice`, and may read it.
    pub fn writes<T: Pod>(self, slice: &'a mut DeviceSlice<T>) -> Self {
        self.with(slice, Mode::Modify)
    }

    /// Declares that the work needs nothing of what `slice` holds, and leaves none of it that
    /// matters. It then runs even if `slice` is [poisoned](crate::Error::Poisoned), and clears that.
    ///
    /// Bytes that the work skips keep their old values. In [`scratch`](crate::Device::scratch)
    /// memory those are another buffer's, so write them all, or let nobody read the slice.
    pub fn overwrites<T: Pod>(self, slice: &'a mut DeviceSlice<T>) -> Self {
        self.with(slice, Mode::Overwrite)
    }

    fn with<T>(mut self, slice: &'a DeviceSlice<T>, mode: Mode) -> Self {
        self.0.push((slice.region(), mode));
        self
    }

    /// Ends the borrows. Two handles to one global can overlap in spite of them.
    pub(super) fn keep(self) -> Result<Vec<Use>> {
        let mut request = Request::default();
        for (region, mode) in &self.0 {
            region.check_address_not_missed()?;
            region.declare(*mode, &mut request)?;
        }
        let uses = self.0.iter().map(|(region, mode)| Use::new(region, *mode));
        Ok(uses.collect())
    }
}

impl fmt::Debug for Uses<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let uses = self.0.iter().map(|(region, mode)| (mode, region.bytes()));
        f.debug_tuple("Uses").field(&Vec::from_iter(uses)).finish()
    }
}
