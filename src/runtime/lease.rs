//! The driver stream and the events that a stream has borrowed from its device.
//!
//! An operation is counted as queued before its submitter asks for the driver stream, and the lease
//! ends under the same lock as that question. So it never ends while somebody uses the stream. The
//! holder of the submit token can also *pause* the lease, and must then ask again.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::reactor::Reactor;
use crate::backend::{Bound, Priority, RawEvent, RawStream, take_unshared};
use crate::error::Result;

/// Its driver stream must be idle when it is dropped. One thread at a time asks it for one.
pub(super) struct StreamLease {
    pub reactor: Arc<Reactor>,
    pub priority: Priority,
    is_for_life: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stream: Option<RawStream>,
    is_paused: bool,
    spare_events: Vec<Arc<RawEvent>>,
}

impl StreamLease {
    pub(super) fn new(reactor: Arc<Reactor>, priority: Priority) -> Arc<Self> {
        Arc::new(Self {
            reactor,
            priority,
            is_for_life: AtomicBool::new(false),
            state: Mutex::default(),
        })
    }

    #[inline]
    pub(super) fn stream(&self) -> Option<RawStream> {
        self.state.lock().stream
    }

    /// For a lease that has no stream. `stream` is of its priority.
    pub(super) fn begin(&self, stream: RawStream) -> RawStream {
        let former = self.state.lock().stream.replace(stream);
        debug_assert!(former.is_none());
        stream
    }

    /// Its stream, or else an idle one if the device has any.
    pub(super) fn stream_or_idle(&self) -> Option<RawStream> {
        let lease_idle = || Some(self.begin(self.reactor.streams.take(self.priority)?));
        self.stream().or_else(lease_idle)
    }

    /// Stalling if it has to create one.
    pub(super) fn stream_or_new(&self, driver: &Bound<'_>) -> Result<RawStream> {
        match self.stream_or_idle() {
            Some(stream) => Ok(stream),
            None => Ok(self.begin(driver.create_stream(self.priority)?)),
        }
    }

    /// Lets the lease end once the work in flight has. The driver stream must hold nothing else.
    pub(super) fn pause(&self) {
        self.state.lock().is_paused = true;
    }

    /// Ends any pause, and returns whether there is still a stream.
    pub(super) fn resume(&self) -> bool {
        let mut state = self.state.lock();
        state.is_paused = false;
        state.stream.is_some()
    }

    /// Whether the device has few idle streams of this priority left.
    #[inline]
    pub(super) fn is_scarce(&self) -> bool {
        self.reactor.streams.is_scarce(self.priority)
    }

    /// Whether it would keep one of the last streams from others by waiting on the device.
    #[inline]
    pub(super) fn must_spare_streams(&self) -> bool {
        self.is_scarce() && !self.is_for_life.load(Relaxed)
    }

    /// Whether foreign code may have the stream, and it is not known to be idle.
    pub(super) fn is_lent_and_busy(&self) -> bool {
        let Some(stream) = self.stream().filter(|_| self.is_for_life.load(Relaxed)) else {
            return false;
        };
        // SAFETY: a stream that is leased for life stays for as long as this does.
        let query = |driver: Bound<'_>| unsafe { driver.query_stream(stream) };
        !self
            .reactor
            .context
            .enter()
            .and_then(query)
            .unwrap_or(false)
    }

    /// Keeps the stream of the operation that is queued next until this is dropped.
    pub(super) fn extend_for_life(&self) {
        self.is_for_life.store(true, Relaxed);
    }

    /// `is_idle` is told whether the lease is paused, and runs under the lock.
    pub(super) fn end_if(&self, is_idle: impl FnOnce(bool) -> bool) {
        let mut state = self.state.lock();
        if is_idle(state.is_paused) {
            let stream = state.stream.take_if(|_| !self.is_for_life.load(Relaxed));
            let events = std::mem::take(&mut state.spare_events);
            drop(state);
            self.give_back(stream, events);
        }
    }

    /// Marks the present end of `stream`, which is the leased one. After an error there is no mark.
    #[inline]
    pub(super) fn record(&self, driver: &Bound<'_>, stream: RawStream) -> Result<Arc<RawEvent>> {
        let spare = take_unshared(&mut self.state.lock().spare_events);
        let event = spare.map_or_else(|| self.reactor.events.take(driver), Ok)?;
        // SAFETY: the lease owns both handles.
        match unsafe { driver.record_event(*event, stream) } {
            Ok(()) => Ok(event),
            Err(error) => {
                self.recycle([event]);
                Err(error)
            }
        }
    }

    #[inline]
    pub(super) fn recycle(&self, events: impl IntoIterator<Item = Arc<RawEvent>>) {
        self.state.lock().spare_events.extend(events);
    }

    fn give_back(&self, stream: Option<RawStream>, events: Vec<Arc<RawEvent>>) {
        // Foreign code may still have a failed device's stream.
        if self.reactor.health.is_failing() {
            return;
        }
        if !events.is_empty() {
            self.reactor.events.give_back(events);
        }
        if let Some(stream) = stream {
            self.reactor.streams.give_back(self.priority, stream);
        }
    }
}

impl Drop for StreamLease {
    fn drop(&mut self) {
        let state = std::mem::take(self.state.get_mut());
        self.give_back(state.stream, state.spare_events);
    }
}
