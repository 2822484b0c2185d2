//! Collects slices from all threads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, io};

use parking_lot::Mutex;

use super::{Slice, perfetto};
use crate::error::Error;
use crate::sys;

const DEFAULT_CAPACITY: usize = 100_000;

static RECORDING: Mutex<Vec<Arc<Mutex<Log>>>> = Mutex::new(Vec::new());
/// Whether that list has any. Changes under its lock.
static IS_RECORDING: AtomicBool = AtomicBool::new(false);

/// A record of when operations, scopes and CPU tasks ran, which opens in
/// [Perfetto](https://ui.perfetto.dev).
///
/// It covers the whole process, with a track for each stream, and needs no `tracing` subscriber.
/// It has the work that was queued after it started and had finished before it stopped. Meanwhile
/// each operation costs two more events. Dropping it stops it.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let timeline = async_hip::Timeline::start();
/// gpu.stream().zeros::<f32>(1024).await?;
/// timeline.stop();
///
/// let mut json = Vec::new(); // or a file
/// timeline.write_json(&mut json)?;
/// assert!(String::from_utf8(json)?.contains(r#""name":"fill""#));
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[must_use = "dropping it stops the recording"]
pub struct Timeline(Arc<Mutex<Log>>);

struct Log {
    slices: VecDeque<Arc<Slice>>,
    capacity: usize,
    forgotten: u64,
}

impl Timeline {
    /// Starts to record, and keeps the newest 100,000 slices.
    pub fn start() -> Self {
        Self::start_keeping(DEFAULT_CAPACITY)
    }

    /// Starts to record, and keeps this many of the newest slices, at some 200 bytes each.
    ///
    /// ```
    /// let the_last_moments = async_hip::Timeline::start_keeping(1000);
    /// # the_last_moments.write_json(std::io::sink()).unwrap();
    /// ```
    pub fn start_keeping(slices: usize) -> Self {
        let log = Arc::new(Mutex::new(Log {
            slices: VecDeque::new(),
            capacity: slices,
            forgotten: 0,
        }));
        change_list(|logs| logs.push(log.clone()));
        Self(log)
    }

    /// Stops recording, and keeps what it has.
    pub fn stop(&self) {
        change_list(|logs| logs.retain(|log| !Arc::ptr_eq(log, &self.0)));
    }

    /// Writes what it has so far, in the Trace Event format. This blocks, as `writer` does.
    ///
    /// # Errors
    ///
    /// Those of `writer`, after which it can be written again, and [`Error::Forked`].
    pub fn write_json(&self, writer: impl io::Write) -> io::Result<()> {
        if sys::is_forked() {
            return Err(io::Error::other(Error::Forked));
        }
        let log = self.0.lock();
        let (slices, forgotten) = (Vec::from_iter(log.slices.iter().cloned()), log.forgotten);
        drop(log);
        perfetto::write(slices, forgotten, writer)
    }
}

fn change_list(change: impl FnOnce(&mut Vec<Arc<Mutex<Log>>>)) {
    if !sys::is_forked() {
        let mut logs = RECORDING.lock();
        change(&mut logs);
        IS_RECORDING.store(!logs.is_empty(), Relaxed);
    }
}

#[inline]
pub(crate) fn is_recording() -> bool {
    IS_RECORDING.load(Relaxed)
}

/// Adds a slice to every timeline that is recording.
pub(crate) fn record(slice: impl FnOnce() -> Slice) {
    if !is_recording() || sys::is_forked() {
        return;
    }
    let slice = Arc::new(slice());
    for log in RECORDING.lock().iter() {
        let mut log = log.lock();
        log.slices.push_back(slice.clone());
        if log.slices.len() > log.capacity {
            log.slices.pop_front();
            log.forgotten += 1;
        }
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline").finish_non_exhaustive()
    }
}
