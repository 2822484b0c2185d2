//! Copies of borrowed host memory.
//!
//! A future can be forgotten, so the device may never touch what it borrows. The bytes pass
//! through pinned chunks instead, one chunk for each poll.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::Stream;
use super::copy::{DirectCopy, Route, check_lengths, copy_on_host};
use super::staged::StagingBlock;
use crate::device::{CHUNK, SMALL_BLOCK};
use crate::driver::{Bound, RawStream};
use crate::error::{Error, Result};
use crate::memory::{DeviceSlice, Region};
use crate::queue::{Marker, Mode, Work};
use crate::reactor::{Event, Op};

const BLOCKS_PER_CHUNK: u32 = (CHUNK / SMALL_BLOCK) as u32;

impl Stream {
    /// Copies borrowed memory into `slice`.
    ///
    /// Unlike other operations it is lazy: it starts when it is first polled, after what is then
    /// on the stream, and advances only while it is polled. The caller's thread copies, 1 MiB at a
    /// time. Each MiB is an operation of its own, so others' calls can come between them.
    ///
    /// # Cancelling
    ///
    /// If it is dropped midway, `slice` is poisoned until it is overwritten.
    ///
    /// # Errors
    ///
    /// As for [`upload_into`](Self::upload_into).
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
        drop(self.await_turn(region, Mode::Modify)?.await);
        let mut unfinished = PoisonOnDrop {
            stream: self,
            region,
            cause: Some(Error::Cancelled),
        };
        let host = host.as_ptr().expose_provenance();
        // SAFETY: this function borrows that many bytes for as long as it can be polled.
        let result = unsafe { self.copy_in_chunks(region, Mode::Overwrite, host) }.await;
        unfinished.cause = result.clone().err();
        result
    }

    /// Copies `slice` into borrowed memory. It is lazy, as
    /// [`upload_borrowed`](Self::upload_borrowed) is.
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
        self.await_turn(region, Mode::Read)?.await?;
        let host = host.as_mut_ptr().expose_provenance();
        // SAFETY: this function borrows that many bytes for as long as it can be polled.
        unsafe { self.copy_in_chunks(region, Mode::Read, host) }.await
    }

    /// Chunks are taken only after this, so none is held behind a long kernel.
    fn await_turn(&self, region: &Region, mode: Mode) -> Result<Op<()>> {
        let queued = self.enqueue(self.request_for(region, mode)?, Marker)?;
        Ok(Op::new(Ok(queued), ()))
    }

    /// Overwrites or reads `region`. The device works on one chunk while this works on another.
    ///
    /// # Safety
    ///
    /// Whenever this is polled, the bytes at `host` may be read or, to read `region`, written.
    async unsafe fn copy_in_chunks(&self, region: &Region, mode: Mode, host: usize) -> Result<()> {
        let is_upload = mode == Mode::Overwrite;
        let mut free = self.take_chunks().await?;
        let mut in_flight: VecDeque<(Op<()>, Arc<StagingBlock>, Range<usize>)> = VecDeque::new();
        let mut next = 0;
        loop {
            if next < region.bytes()
                && let Some(chunk) = free.pop()
            {
                let range = next..region.bytes().min(next + CHUNK);
                let part = region.part(range.clone());
                let route = if is_upload {
                    // SAFETY: the caller's promise, and no operation has the chunk.
                    unsafe { copy_on_host(host + next, chunk.address(), range.len()) };
                    Route::up(chunk.address(), &part)
                } else {
                    Route::down(&part, chunk.address())
                };
                let mut request = self.request_for(&part, mode)?;
                request.hold(chunk.clone());
                let queued = self.enqueue(request, DirectCopy::new(route))?;
                next = range.end;
                in_flight.push_back((Op::new(Ok(queued), ()), chunk, range));
            } else if let Some((copy, chunk, range)) = in_flight.pop_front() {
                copy.await?;
                if !is_upload {
                    // SAFETY: the caller's promise, and the device has written the chunk.
                    unsafe { copy_on_host(chunk.address(), host + range.start, range.len()) };
                }
                free.push(chunk);
            } else {
                return Ok(());
            }
            tokio::task::yield_now().await;
        }
    }

    /// Waits for one chunk, and takes a second if one is free. Waiting for that could deadlock.
    async fn take_chunks(&self) -> Result<Vec<Arc<StagingBlock>>> {
        let staging = &self.device.0.staging;
        let (of_stream, of_device) = (&self.staging_quota, &staging.spare_chunks);
        let first = (
            of_stream
                .clone()
                .acquire_many_owned(BLOCKS_PER_CHUNK)
                .await
                .ok(),
            of_device.clone().acquire_owned().await.ok(),
        );
        let second = (
            of_stream
                .clone()
                .try_acquire_many_owned(BLOCKS_PER_CHUNK)
                .ok(),
            of_device.clone().try_acquire_owned().ok(),
        );
        let mut chunks = Vec::new();
        for (stream_quota, device_quota) in [first, second].into_iter().flat_map(|(a, b)| a.zip(b))
        {
            chunks.push(Arc::new(StagingBlock {
                memory: staging.chunks.claim(CHUNK)?,
                _stream_quota: stream_quota,
                _device_quota: Some(device_quota),
            }));
        }
        for chunk in &chunks {
            if let Some(arrival) = chunk.memory.claim().arrival() {
                Event::new(arrival.clone()).await?;
            }
        }
        Ok(chunks)
    }
}

/// Marks a half-written region, so that nobody takes it for a whole one.
struct PoisonOnDrop<'a> {
    stream: &'a Stream,
    region: &'a Region,
    cause: Option<Error>,
}

impl Drop for PoisonOnDrop<'_> {
    fn drop(&mut self) {
        let Some(cause) = self.cause.take() else {
            return;
        };
        let request = self.stream.request_for(self.region, Mode::Overwrite);
        let queued = request.and_then(|mut request| {
            request.exceed_backlog_limit();
            self.stream.enqueue(request, Poison(cause))
        });
        if let Err(error) = queued {
            tracing::debug!(%error, "a half-written buffer could not be poisoned");
        }
    }
}

struct Poison(Error);

impl Work for Poison {
    unsafe fn submit(&mut self, _: &Bound<'_>, _: RawStream) -> Result<()> {
        Err(self.0.clone())
    }
}
