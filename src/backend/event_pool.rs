//! Events that are created ahead of their use, and kept for as long as the device is open.
//!
//! To create an event, CUDA takes the write side of a lock that favours readers, and every launch
//! is a reader. While other threads launch, creating one event has taken half a second.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Bound, Context, Driver, RawEvent};
use crate::error::Result;
use crate::sys::Workers;

/// The pool is refilled below this size. It is more than all submitting threads can use before one
/// of them checks again.
const LOW: usize = 512;
/// What a refill brings the pool up to. That takes under a millisecond.
const FULL: usize = 2 * LOW;

type Create = fn(&dyn Driver) -> Result<RawEvent>;

pub(crate) struct EventPool {
    context: Arc<Context>,
    create: Create,
    /// An event in here may still be shared, by a thread that is about to make a stream wait for
    /// it.
    idle: Mutex<Vec<Arc<RawEvent>>>,
    is_low: AtomicBool,
}

impl EventPool {
    pub(crate) fn new(context: Arc<Context>, create: Create) -> Self {
        Self {
            context,
            create,
            idle: Mutex::default(),
            is_low: AtomicBool::new(true),
        }
    }

    /// Whether [`take`](Self::take) may soon be slow.
    #[inline]
    pub(crate) fn is_low(&self) -> bool {
        self.is_low.load(Relaxed)
    }

    /// Slow while other threads launch. Errors are ignored, since whoever finds the pool empty gets
    /// them again.
    pub(crate) fn refill(&self) {
        if self.is_low()
            && let Ok(driver) = self.context.enter()
        {
            let missing = FULL.saturating_sub(self.idle.lock().len());
            let made = (0..missing).map_while(|_| (self.create)(&*driver).ok());
            self.give_back(Vec::from_iter(made.map(Arc::new)));
        }
    }

    /// An event that nothing else has. `driver` is this pool's.
    pub(crate) fn take(&self, driver: &Bound<'_>) -> Result<Arc<RawEvent>> {
        match self.change(take_unshared) {
            Some(event) => Ok(event),
            None => (self.create)(&**driver).map(Arc::new),
        }
    }

    pub(crate) fn give_back(&self, events: impl IntoIterator<Item = Arc<RawEvent>>) {
        if !crate::sys::is_forked() {
            self.change(|idle| idle.extend(events));
        }
    }

    fn change<R>(&self, change: impl FnOnce(&mut Vec<Arc<RawEvent>>) -> R) -> R {
        let idle = &mut *self.idle.lock();
        let result = change(idle);
        self.is_low.store(idle.len() < LOW, Relaxed);
        result
    }
}

/// Removes an event that may be recorded again.
#[inline]
pub(crate) fn take_unshared(events: &mut Vec<Arc<RawEvent>>) -> Option<Arc<RawEvent>> {
    let index = (events.iter_mut()).rposition(|event| Arc::get_mut(event).is_some())?;
    Some(events.swap_remove(index))
}

impl Drop for EventPool {
    fn drop(&mut self) {
        let (events, context) = (std::mem::take(self.idle.get_mut()), self.context.clone());
        if events.is_empty() {
            return;
        }
        Workers::on_demand("hip-destroy", 1).run(move || {
            let Ok(driver) = context.enter() else { return };
            for event in events {
                // SAFETY: an event is shared only by work on this device, and there is none left.
                unsafe { driver.destroy_event(*event) };
            }
        });
    }
}
