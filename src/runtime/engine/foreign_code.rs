//! Where other libraries' code runs, and how callers are kept from waiting for it.
//!
//! Such code may make stalling calls, and fill the driver's queues. It cannot hold the stall guard:
//! it may also block for any time, and the submitters must go on meanwhile.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::mem::{ManuallyDrop, needs_drop};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Engine;
use crate::sys;

/// Puts our exit handler ahead of those of libraries that have been set up since, so that it waits
/// for foreign code before they tear anything down. Handlers pile up, so it does that ever more seldom.
pub(crate) fn renew_exit_handler() {
    static OCCASIONS: AtomicUsize = AtomicUsize::new(1);
    if OCCASIONS.fetch_add(1, Relaxed).is_power_of_two() {
        sys::watch_exit_and_fork();
    }
}

/// The same after the first call of a closure of type `F`, however late: new code is what sets up
/// new libraries. A program has only so many types.
pub(crate) fn renew_exit_handler_once_for<F: 'static>() {
    static CALLED: Mutex<BTreeSet<TypeId>> = Mutex::new(BTreeSet::new());
    let is_first = CALLED.lock().insert(TypeId::of::<F>());
    if is_first {
        sys::watch_exit_and_fork();
    }
}

/// While it lives, callers leave all submitting to the submitters.
pub(crate) struct CallersOut(Arc<Engine>);

impl CallersOut {
    /// Waits for those that are in the driver.
    pub(crate) fn new(engine: &Arc<Engine>) -> Self {
        let _excluding = engine.excluding.lock();
        // Only the first takes the guard: by the second, a submitter may be stuck in the driver
        // behind foreign work, and a writer that waited for it would hold up all the others.
        if engine.exclusions.fetch_add(1, Relaxed) == 0 {
            drop(engine.stall_guard.write());
        }
        Self(engine.clone())
    }
}

impl Drop for CallersOut {
    fn drop(&mut self) {
        self.0.exclusions.fetch_sub(1, Relaxed);
    }
}

impl Engine {
    /// Drops a value of the user's on a thread that may stall, with the device bound. Quick.
    ///
    /// It is leaked where the driver cannot be called, and where it `was_lent` to a device that has
    /// failed, since kernels can outlive a fault.
    pub(crate) fn release<T: Send + 'static>(self: &Arc<Self>, value: T, was_lent: bool) {
        if !needs_drop::<T>() {
            return;
        }
        let (engine, value) = (self.clone(), ManuallyDrop::new(value));
        self.foreign_dropper.run(move || {
            let _callers_out = CallersOut::new(&engine);
            if !(was_lent && engine.health().is_failing())
                && let Ok(_bound) = engine.context().enter()
            {
                renew_exit_handler();
                drop(ManuallyDrop::into_inner(value));
            }
        });
    }
}
