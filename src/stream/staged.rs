//! Copies that pass through pinned staging memory.
//!
//! A small one borrows a block for its whole life. Any other waits, holding nothing, until its
//! stream has drained. Then several threads each move one chunk at a time, so a stream that is
//! held up never keeps another from staging.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::Stream;
use crate::backend::{Direction, RawCopy};
use crate::completion::Completion;
use crate::device::{CHUNK, Device, Owner, SMALL_BLOCK};
use crate::error::{Error, Result};
use crate::memory::Region;
use crate::runtime::{
    BlockingStream, Command, Hold, HostStep, HostStepKind, Request, Route, Side, copy_on_host,
};
use crate::trace::Description;

/// How many chunks a thread moves before it lets another copy have a go.
const CHUNKS_PER_GO: usize = 8;

/// Pinned staging memory. It goes back to its pool before the permits that count it do.
pub(super) struct StagingBlock {
    pub memory: Owner,
    pub _stream_quota: OwnedSemaphorePermit,
    pub _device_quota: Option<OwnedSemaphorePermit>,
}

impl StagingBlock {
    pub(super) fn address(&self) -> usize {
        self.memory.allocation().address()
    }
}

impl Stream {
    /// A block for a copy of `bytes`, if that is small and one is to be had at once.
    pub(super) fn small_block(&self, bytes: usize) -> Option<Arc<StagingBlock>> {
        if bytes > SMALL_BLOCK || crate::sys::is_forked() {
            return None;
        }
        Some(Arc::new(StagingBlock {
            _stream_quota: self.staging_quota.clone().try_acquire_owned().ok()?,
            _device_quota: None,
            memory: self
                .device
                .0
                .staging
                .small_blocks
                .allocate_if_cached(SMALL_BLOCK)?,
        }))
    }

    /// Queues a copy for the staging threads. `plan` runs on one of them when the stream reaches
    /// the copy, and gives the route and what keeps its host side alive and to itself.
    pub(super) fn enqueue_staged(
        &self,
        request: Request<'_>,
        description: Description,
        plan: impl FnOnce() -> Result<(Route, Hold)> + Send + 'static,
    ) -> Result<Arc<Completion>> {
        let device = self.device.clone();
        let start = move |step: HostStep| {
            device.clone().0.staging.workers.run(move || {
                let own = step.stream();
                let on_end: OnEnd = Box::new(move |result| step.finish(result));
                match plan() {
                    Ok((route, host)) => StagedCopy::start(device, own, route, host, on_end),
                    Err(error) => on_end(Err(error)),
                }
            });
        };
        self.enqueue(
            request,
            Command::host(HostStepKind::Library, description, None, start),
        )
    }
}

/// Copies within a host step. They block until the staging threads are done, so
/// they are for the library's other threads.
impl Device {
    /// # Safety
    ///
    /// `own` is the stream of a host step on this device, whose operation has declared `region`.
    pub(crate) unsafe fn download_in_step(
        &self,
        own: &BlockingStream,
        region: &Region,
        host: &mut [u8],
    ) -> Result<()> {
        assert_eq!(host.len(), region.bytes());
        self.stage_and_wait(
            own,
            Route::down(region, host.as_mut_ptr().expose_provenance()),
        )
    }

    /// # Safety
    ///
    /// `own` is the stream of a host step on this device, whose operation has `region` to itself.
    pub(crate) unsafe fn upload_in_step(
        &self,
        own: &BlockingStream,
        region: &Region,
        host: &[u8],
    ) -> Result<()> {
        assert_eq!(host.len(), region.bytes());
        self.stage_and_wait(own, Route::up(host.as_ptr().expose_provenance(), region))
    }

    fn stage_and_wait(&self, own: &BlockingStream, route: Route) -> Result<()> {
        if route.bytes == 0 {
            return Ok(());
        }
        // The sender is used or dropped only once no thread can touch the host's side any more.
        let (sender, receiver) = mpsc::channel();
        let on_end = Box::new(move |result| drop(sender.send(result)));
        let (device, own) = (self.clone(), own.clone());
        let start = move || StagedCopy::start(device, own, route, Arc::new(()), on_end);
        self.0.staging.workers.run(start);
        receiver.recv().unwrap_or(Err(Error::ThreadLost))
    }
}

/// One side of a staged copy.
struct End {
    address: usize,
    /// Absent on the host.
    stream: Option<BlockingStream>,
}

impl End {
    fn pair(route: &Route, device: &Device, own: &BlockingStream) -> Result<[Self; 2]> {
        let end = |side: &Side| -> Result<Self> {
            let stream = match side.engine() {
                None => None,
                Some(engine) if Arc::ptr_eq(engine, device.engine()) => Some(own.clone()),
                Some(engine) => Some(BlockingStream::open(engine)?),
            };
            let address = side.address();
            Ok(Self { address, stream })
        };
        Ok([end(&route.from)?, end(&route.into)?])
    }

    /// # Safety
    ///
    /// As for [`BlockingStream::copy`].
    unsafe fn copy(&self, copy: RawCopy) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.stream {
                Some(stream) => stream.copy(copy)?,
                None => copy_on_host(copy.from, copy.to, copy.bytes),
            }
        }
        Ok(())
    }
}

type OnEnd = Box<dyn FnOnce(Result<()>) + Send>;

/// The copy ends when the last thread lets go of this.
struct StagedCopy {
    device: Device,
    ends: [End; 2],
    bytes: usize,
    handed_out: AtomicUsize,
    copied: AtomicUsize,
    error: Mutex<Option<Error>>,
    on_end: Mutex<Option<OnEnd>>,
    /// Dropped before the copy ends, so that whoever is woken finds its `Arc` unshared.
    host: Option<Hold>,
}

impl StagedCopy {
    /// Only for a staging thread, as the pool has a chunk for each of those.
    fn start(device: Device, own: BlockingStream, route: Route, host: Hold, on_end: OnEnd) {
        let ends = match End::pair(&route, &device, &own) {
            Ok(ends) => ends,
            Err(error) => {
                drop((route, host));
                return on_end(Err(error));
            }
        };
        let threads = device.0.staging.threads.min(route.bytes.div_ceil(CHUNK));
        let copy = Arc::new(Self {
            device,
            ends,
            bytes: route.bytes,
            handed_out: AtomicUsize::new(0),
            copied: AtomicUsize::new(0),
            error: Mutex::new(None),
            on_end: Mutex::new(Some(on_end)),
            host: Some(host),
        });
        // The operation holds the device memory, and must be the last to.
        drop(route);
        for _ in 1..threads {
            copy.clone().queue_go();
        }
        copy.go();
    }

    fn queue_go(self: Arc<Self>) {
        let device = self.device.clone();
        device.0.staging.workers.run(move || self.go());
    }

    fn go(self: Arc<Self>) {
        if let Err(error) = self.move_some_chunks() {
            self.handed_out.store(self.bytes, Relaxed);
            self.error.lock().get_or_insert(error);
        }
        if self.handed_out.load(Relaxed) < self.bytes {
            self.queue_go();
        }
    }

    fn move_some_chunks(&self) -> Result<()> {
        let memory = self.device.0.staging.chunks.allocate(CHUNK)?;
        if let Some(arrival) = memory.allocation().arrival() {
            arrival.block_until(None);
            arrival.result()?;
        }
        let (chunk, [source, target]) = (memory.allocation().address(), &self.ends);
        for _ in 0..CHUNKS_PER_GO {
            let offset = self.handed_out.fetch_add(CHUNK, Relaxed);
            let bytes = CHUNK.min(self.bytes.saturating_sub(offset));
            if bytes == 0 {
                break;
            }
            // SAFETY: the chunk and this part of both sides are this thread's alone: everything
            // earlier has finished, and everything later waits for the step to end.
            unsafe {
                source.copy(RawCopy {
                    direction: Direction::DeviceToHost,
                    from: source.address + offset,
                    to: chunk,
                    bytes,
                })?;
                target.copy(RawCopy {
                    direction: Direction::HostToDevice,
                    from: chunk,
                    to: target.address + offset,
                    bytes,
                })?;
            }
            self.copied.fetch_add(bytes, Relaxed);
        }
        Ok(())
    }
}

impl Drop for StagedCopy {
    fn drop(&mut self) {
        let result = match self.error.get_mut().take() {
            _ if *self.copied.get_mut() == self.bytes => Ok(()),
            error => Err(error.unwrap_or(Error::ThreadLost)),
        };
        self.host = None;
        if let Some(on_end) = self.on_end.get_mut().take() {
            on_end(result);
        }
    }
}
