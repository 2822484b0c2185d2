//! Copies of borrowed host memory.
//!
//! A future can be forgotten, so the device may never touch what it borrows. The bytes pass
//! through memory that the operations own instead, one chunk for each poll.

use std::collections::VecDeque;

use bytemuck::Pod;

use super::Stream;
use super::bounce::Bounce;
use super::copy::check_lengths;
use crate::completion::Op;
use crate::device::{CHUNK, SMALL_BLOCK};
use crate::error::{Error, Result};
use crate::memory::{DeviceSlice, Readable, Region, Writable};
use crate::runtime::{Command, Mode};
use crate::sys;
use crate::trace::Kind;

/// The device works on one chunk while the caller works on another.
const CHUNKS_IN_FLIGHT: usize = 2;

impl Stream {
    /// Copies borrowed memory into `slice`.
    ///
    /// Unlike other operations it is lazy: it starts when it is first polled, after what is then
    /// on the stream, and advances only while it is polled. The caller's thread copies, 1 MiB at a
    /// time. Each MiB is an operation of its own, so others' calls can come between them.
    ///
    /// # Cancelling
    ///
    /// If it is dropped or forgotten midway, what it has yet to write is poisoned.
    ///
    /// # Errors
    ///
    /// As for [`upload_into`](Self::upload_into).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let (mut buffer, mut host) = (stream.zeros(2).await?, [1, 2, 0, 0]);
    /// stream.upload_borrowed(&mut buffer, &host[..2]).await?;
    /// stream.download_borrowed(&buffer, &mut host[2..]).await?;
    /// assert_eq!(host, [1, 2, 1, 2]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub async fn upload_borrowed<T: Pod + Send + Sync>(
        &self,
        slice: &mut DeviceSlice<T>,
        host: &[T],
    ) -> Result<()> {
        check_lengths(host.len(), slice.len())?;
        if size_of_val(host) <= SMALL_BLOCK {
            self.upload_into(slice, host.to_vec()).await?;
            return Ok(());
        }
        let region = slice.region();
        // Old poison is about to be overwritten, and a final error will come up again.
        drop(self.await_earlier_uses(region, Mode::Modify)?.await);
        // Each chunk clears its own part of this, so nothing passes for written that is not.
        let request = self.request_for(region, Mode::Overwrite)?;
        self.enqueue_failure(request, Kind::Upload.name().to_owned(), Error::Cancelled)?;

        let mut in_flight: VecDeque<Op<Bounce>> = VecDeque::new();
        let host: &[u8] = bytemuck::cast_slice(host);
        for (start, bytes) in (0..).step_by(CHUNK).zip(host.chunks(CHUNK)) {
            let is_full = in_flight.len() == CHUNKS_IN_FLIGHT;
            let mut bounce = match in_flight.pop_front_if(|_| is_full) {
                Some(oldest) => oldest.await?,
                None => Bounce::new(self).await?,
            };
            bounce.set_len(bytes.len());
            sys::copy_for_device(bounce.elements_mut(), bytes);
            // The part keeps the buffer's memory, so it may not be in a future that is forgotten.
            let copy = {
                let part = region.part(start..start + bytes.len());
                self.enqueue_host_copy(self.request_for(&part, Mode::Overwrite)?, &part, bounce)
            };
            copy.yield_meanwhile().await;
            // One error stands for all chunks.
            in_flight.push_back(copy.reported());
        }
        for copy in in_flight {
            copy.await?;
        }
        Ok(())
    }

    /// Copies `slice` into borrowed memory. It is lazy, as
    /// [`upload_borrowed`](Self::upload_borrowed) is, which has an example.
    ///
    /// # Cancelling
    ///
    /// If it is dropped midway, `host` holds a mix of old and new bytes, and changes no more.
    ///
    /// # Errors
    ///
    /// As for [`download_into`](Self::download_into).
    pub async fn download_borrowed<T: Pod + Send + Sync>(
        &self,
        slice: &DeviceSlice<T>,
        host: &mut [T],
    ) -> Result<()> {
        check_lengths(slice.len(), host.len())?;
        if size_of_val(host) <= SMALL_BLOCK {
            host.copy_from_slice(&self.download(slice).await?);
            return Ok(());
        }
        let region = slice.region();
        self.await_earlier_uses(region, Mode::Read)?.await?;

        let mut in_flight: VecDeque<(Op<Bounce>, &mut [u8])> = VecDeque::new();
        let host: &mut [u8] = bytemuck::cast_slice_mut(host);
        for (start, bytes) in (0..).step_by(CHUNK).zip(host.chunks_mut(CHUNK)) {
            let is_full = in_flight.len() == CHUNKS_IN_FLIGHT;
            let mut bounce = match in_flight.pop_front_if(|_| is_full) {
                Some((oldest, into)) => deliver(oldest, into).await?,
                None => Bounce::new(self).await?,
            };
            bounce.set_len(bytes.len());
            let part = region.part(start..start + bytes.len());
            let request = self.request_for(&part, Mode::Read)?;
            let copy = self.enqueue_download(request, &part, bounce);
            in_flight.push_back((copy.reported(), bytes));
        }
        for (copy, into) in in_flight {
            deliver(copy, into).await?;
        }
        Ok(())
    }

    /// Chunks are taken only after this, so that none is held behind a long kernel.
    fn await_earlier_uses(&self, region: &Region, mode: Mode) -> Result<Op<()>> {
        let queued = self.enqueue(self.request_for(region, mode)?, Command::Marker)?;
        Ok(Op::new(Ok(queued), ()).reported())
    }
}

async fn deliver(copy: Op<Bounce>, into: &mut [u8]) -> Result<Bounce> {
    copy.yield_meanwhile().await;
    let bounce = copy.await?;
    into.copy_from_slice(bounce.elements());
    Ok(bounce)
}
