//! Filling device memory with one value.

use bytemuck::Pod;

use super::Stream;
use crate::completion::Op;
use crate::memory::{Buffer, DeviceSlice, Region};
use crate::runtime::{Command, Fill, Mode};

impl Stream {
    /// Allocates `len` zeroed elements.
    ///
    /// Where memory is short, this waits for buffers that are already dropped, and for no others.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory), [`SizeOverflow`](crate::Error::SizeOverflow),
    /// and [those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let buffer = stream.zeros::<f32>(2).await?;
    /// assert_eq!(stream.download(&buffer).await?, [0.0, 0.0]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn zeros<T: Pod>(&self, len: usize) -> Op<Buffer<T>> {
        self.attempt(|| {
            let buffer = self.unwritten(len)?;
            let region = buffer.region();
            let queued = self.enqueue(self.request_for_new(region)?, fill_command(region, &[0]))?;
            Ok(Op::new(Ok(queued), buffer))
        })
    }

    /// Sets every element of `slice` to `value`.
    ///
    /// See [`Stream`] for an example.
    ///
    /// # Errors
    ///
    /// [Those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    pub fn fill<T: Pod>(&self, slice: &mut DeviceSlice<T>, value: T) -> Op<()> {
        let region = slice.region();
        let fill = fill_command(region, bytemuck::bytes_of(&value));
        let request = self.request_for(region, Mode::Overwrite);
        self.op(request.and_then(|request| self.enqueue(request, fill)), ())
    }
}

fn fill_command(region: &Region, value: &[u8]) -> Command {
    Command::Fill(Fill::new(region.location(), region.bytes(), value))
}
