//! A lane has a driver stream, and events, only while it has unfinished work.
//!
//! An operation is counted as queued before its submitter asks for the stream, and the lease ends
//! under the same lock as that question. So it never ends while somebody uses the stream. The one
//! who may submit can also *pause* the lease, and must then ask again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::InFlightQueue;
use crate::backend::{Bound, RawEvent, RawStream};
use crate::error::Result;

impl InFlightQueue {
    #[inline]
    pub(crate) fn leased_stream(&self) -> Option<RawStream> {
        self.fifo.lock().stream
    }

    /// For the one who may submit, when the lane has no stream. `stream` is of its priority.
    pub(crate) fn lease(&self, stream: RawStream) -> RawStream {
        let former = self.fifo.lock().stream.replace(stream);
        debug_assert!(former.is_none());
        stream
    }

    /// The lane's stream, or else an idle one if there is any. One caller at a time.
    pub(crate) fn existing_stream(&self) -> Option<RawStream> {
        let lease_idle = || Some(self.lease(self.reactor.streams.take(self.priority)?));
        self.leased_stream().or_else(lease_idle)
    }

    /// Stalling if there is no [existing](Self::existing_stream) one. One caller at a time.
    pub(crate) fn stream(&self, driver: &Bound<'_>) -> Result<RawStream> {
        match self.existing_stream() {
            Some(stream) => Ok(stream),
            None => Ok(self.lease(driver.create_stream(self.priority)?)),
        }
    }

    /// For the one who may submit, before it waits on the host: the lease may end once the work in
    /// flight has. The stream must hold nothing else.
    pub(crate) fn pause_lease(&self) {
        let mut fifo = self.fifo.lock();
        fifo.is_lease_paused = true;
        let is_watched = fifo.is_watched;
        drop(fifo);
        if !is_watched || self.reactor.streams.is_scarce(self.priority) {
            self.end_lease_if_idle();
        }
    }

    /// Ends any pause, and returns whether the lane has a stream.
    pub(crate) fn resume_lease(&self) -> bool {
        let mut fifo = self.fifo.lock();
        fifo.is_lease_paused = false;
        fifo.stream.is_some()
    }

    /// Whether it would keep one of the last streams from others by waiting on the device.
    #[inline]
    pub(crate) fn must_spare_streams(&self) -> bool {
        self.reactor.streams.is_scarce(self.priority) && !self.keeps_stream.load(Relaxed)
    }

    /// Makes the lease of the operation that is queued next last for the lane's life.
    pub(crate) fn keep_stream(&self) {
        self.keeps_stream.store(true, Relaxed);
    }

    pub(crate) fn end_lease_if_idle(&self) {
        let mut fifo = self.fifo.lock();
        let is_paused = fifo.is_lease_paused && fifo.entries.is_empty();
        if !is_paused && fifo.removed < self.attention.queued() {
            return;
        }
        let stream = fifo.stream.take_if(|_| !self.keeps_stream.load(Relaxed));
        let events = std::mem::take(&mut fifo.spare_events);
        drop(fifo);
        self.give_back(stream, events);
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

impl Drop for InFlightQueue {
    fn drop(&mut self) {
        // The reactor holds every lane that has work in flight, so this one's stream is idle.
        let fifo = std::mem::take(self.fifo.get_mut());
        self.give_back(fifo.stream, fifo.spare_events);
    }
}
