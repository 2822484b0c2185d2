//! Filling device memory with one value.

use bytemuck::Pod;

use super::Stream;
use crate::completion::Op;
use crate::error::Result;
use crate::memory::{Buffer, DeviceSlice, Region};
use crate::runtime::{Command, Fill, Mode};

impl Stream {
    /// Allocates `len` zeroed elements.
    ///
    /// Where memory is short, this waits for buffers that are already dropped, and for no others.
    /// To queue more work on the buffer with no await, use [`enqueue_zeros`](Self::enqueue_zeros).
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
            let request = self.request_for(region, Mode::Overwrite)?;
            let queued = self.enqueue(request, fill_command(region, &[0]))?;
            Ok(Op::new(Ok(queued), buffer))
        })
    }

    /// Allocates `len` elements, and queues a fill with zeros. The buffer can be used at once, on
    /// any stream: its operations come after the fill.
    ///
    /// See [`enqueue_upload`](Self::enqueue_upload) for an example.
    ///
    /// # Errors
    ///
    /// Those of [`Device::scratch`](crate::Device::scratch), and any other refusal. If the
    /// allocation or the fill fails later, so does whatever reads the buffer, and the next
    /// [`synchronize`](Self::synchronize) returns the error.
    pub fn enqueue_zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.device.scratch(len)?;
        self.fill(&mut buffer, T::zeroed()).detach()?;
        Ok(buffer)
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
