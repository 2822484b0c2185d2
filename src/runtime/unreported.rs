//! Failures whose futures were dropped unread, kept for the next `synchronize` or `shutdown`.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::completion::ErrorSink;
use crate::error::{Error, Result};
use crate::sys;

/// The unreported errors of one opening of a device, those of its streams included.
#[derive(Default)]
pub(crate) struct DeviceErrors(Mutex<State>);

#[derive(Default)]
struct State {
    /// By stream. Those of dropped streams, and of no stream, are under `None`.
    first_errors: HashMap<Option<u64>, FirstError>,
    reports: u64,
}

struct FirstError {
    error: Error,
    /// Its position among all reports.
    number: u64,
    /// How many there were, with this one.
    count: u64,
}

impl State {
    fn merge(&mut self, stream: Option<u64>, new: FirstError) -> Option<Error> {
        let Some(kept) = self.first_errors.get_mut(&stream) else {
            self.first_errors.insert(stream, new);
            return None;
        };
        kept.count += new.count;
        if new.number > kept.number {
            return Some(new.error);
        }
        kept.number = new.number;
        Some(std::mem::replace(&mut kept.error, new.error))
    }
}

impl FirstError {
    fn into_error(self) -> Error {
        if self.count > 1 {
            let (first, others) = (&self.error, self.count - 1);
            tracing::warn!(%first, others, "more than one operation failed with its future unread");
        }
        self.error
    }
}

impl DeviceErrors {
    fn add(&self, stream: Option<u64>, error: Error) {
        if error.is_cancellation() || sys::is_forked() {
            return;
        }
        let error = error.without_data();
        let mut state = self.0.lock();
        state.reports += 1;
        let first = FirstError {
            error,
            number: state.reports,
            count: 1,
        };
        // An error can own a value of the user's, which is not dropped under the lock.
        let later = state.merge(stream, first);
        drop(state);
        drop(later);
    }

    /// Fails with the oldest one, which is then reported.
    pub(crate) fn take(&self) -> Result<()> {
        let mut state = self.0.lock();
        let oldest = state.first_errors.iter().min_by_key(|(_, e)| e.number);
        let stream = oldest.map(|(&stream, _)| stream);
        let first = stream.and_then(|stream| state.first_errors.remove(&stream));
        drop(state);
        first.map_or(Ok(()), |first| Err(first.into_error()))
    }
}

impl ErrorSink for DeviceErrors {
    fn report(&self, error: Error) {
        self.add(None, error);
    }
}

impl Drop for DeviceErrors {
    fn drop(&mut self) {
        if sys::is_forked() {
            return;
        }
        for FirstError { error, count, .. } in self.0.get_mut().first_errors.values() {
            tracing::warn!(%error, count, "a device was dropped with a failure that nobody has read");
        }
    }
}

/// One stream's part of them. Dropping it leaves them to the device.
pub(crate) struct StreamErrors {
    device: Arc<DeviceErrors>,
    stream: u64,
}

impl StreamErrors {
    pub(super) fn new(device: Arc<DeviceErrors>, stream: u64) -> Self {
        Self { device, stream }
    }

    /// Fails with the first one, which is then reported.
    pub(crate) fn take(&self) -> Result<()> {
        let first = self.device.0.lock().first_errors.remove(&Some(self.stream));
        first.map_or(Ok(()), |first| Err(first.into_error()))
    }
}

impl ErrorSink for StreamErrors {
    fn report(&self, error: Error) {
        self.device.add(Some(self.stream), error);
    }
}

impl Drop for StreamErrors {
    fn drop(&mut self) {
        if sys::is_forked() {
            return;
        }
        let mut state = self.device.0.lock();
        let first = state.first_errors.remove(&Some(self.stream));
        let later = first.and_then(|first| state.merge(None, first));
        drop(state);
        drop(later);
    }
}
