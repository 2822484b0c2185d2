//! A driver stream on which the library's own threads work, and wait for each step.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Engine;
use crate::backend::{Bound, Priority, RawCopy, RawEvent, RawStream, abandoned};
use crate::error::{Error, Result};
use crate::runtime::lease::StreamLease;

/// A chunk takes the copy engine some tens of microseconds, which is less than a sleep does.
const SPIN: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_micros(100);
/// A long wait naps for this fraction of its time so far, up to the longest nap.
const NAP_SHARE: u32 = 100;
const LONGEST_NAP: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub(crate) struct BlockingStream {
    pub(in crate::runtime) engine: Arc<Engine>,
    pub(in crate::runtime) lease: Arc<StreamLease>,
    /// The one that the lease has.
    pub(in crate::runtime) stream: RawStream,
}

impl BlockingStream {
    /// A stream that nothing else uses. Slow.
    pub(crate) fn open(engine: &Arc<Engine>) -> Result<Self> {
        let lease = StreamLease::new(engine.reactor.clone(), Priority::Normal);
        Ok(Self {
            stream: engine.lease_blocking(&lease)?,
            engine: engine.clone(),
            lease,
        })
    }

    /// Copies, and returns once the device has let go of both sides, or after an error that has
    /// [`abandoned`] them.
    ///
    /// # Safety
    ///
    /// Both ranges are valid until this returns, and nothing else uses them in conflict.
    pub(crate) unsafe fn copy(&self, copy: RawCopy) -> Result<()> {
        let quick_calls = self.engine.stall_guard.read();
        self.engine.slow_call(|driver| {
            // SAFETY: the lease owns the stream, and this call waits for the copy, which may be
            // under way even if its own call fails.
            let submitted = unsafe { driver.copy(self.stream, copy) };
            let event = self.lease.record(driver, self.stream).ok();
            drop(quick_calls);
            wait_until(|| self.has_finished(driver, event.as_deref()))
                .inspect_err(|_| abandoned::abandon(copy))?;
            self.lease.recycle(event);
            submitted
        })
    }

    /// Has `submit` launch kernels, and returns once the device is done with all that it has put on
    /// the stream, also after an error. A fault names `kernel`.
    pub(crate) fn run(
        &self,
        may_stall: bool,
        kernel: &str,
        submit: impl FnOnce(&Bound<'_>, RawStream) -> Result<()>,
    ) -> Result<()> {
        let engine = &self.engine;
        let guard = engine.lock_for(may_stall);
        let _running = engine.reactor.launching.note_running(kernel);
        let (submitted, event) = engine.slow_call(|driver| {
            engine.busy_host_steps.fetch_add(1, Relaxed);
            let submitted = submit(driver, self.stream);
            Ok((submitted, self.lease.record(driver, self.stream).ok()))
        })?;
        drop(guard);
        // A call for each query, since a process that exits waits for calls that are under way.
        let waited = wait_until(|| {
            match engine.slow_call(|driver| self.has_finished(driver, event.as_deref())) {
                // Only binding failed, and the kernels may still be running.
                Err(Error::Driver { .. }) => Ok(false),
                answer => answer,
            }
        });
        engine.busy_host_steps.fetch_sub(1, Relaxed);
        waited?;
        self.lease.recycle(event);
        submitted.or_else(|error| engine.slow_call(|_| Err(error)))
    }

    fn has_finished(&self, driver: &Bound<'_>, event: Option<&RawEvent>) -> Result<bool> {
        // SAFETY: the lease owns both handles.
        let answer = unsafe {
            match event {
                Some(event) => driver.query_event(*event),
                None => driver.query_stream(self.stream),
            }
        };
        // With no way to learn when the work ends, the device is as good as lost.
        answer.map_err(|error| {
            if !matches!(error, Error::ShutDown | Error::Forked) {
                // As it is, since only a real fault stops the other streams' copies.
                self.engine.report_failure(error.clone());
            }
            error.into_fault()
        })
    }
}

fn wait_until(mut has_finished: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !has_finished()? {
        match started.elapsed() {
            waited if waited < SPIN => std::thread::yield_now(),
            waited => std::thread::sleep((waited / NAP_SHARE).clamp(NAP, LONGEST_NAP)),
        }
    }
    Ok(())
}
