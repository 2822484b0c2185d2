//! Whether a device has failed.
//!
//! It fails in two steps. Once it is *failing*, no work starts or counts as finished. Once the
//! copies under way have stopped too, the fault is *reported*.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::{self, Thread};

use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result};

#[derive(Default)]
pub(in crate::backend::cpu) struct Health {
    first_reason: OnceLock<String>,
    is_reported: AtomicBool,
    /// Each piece of a copy holds the read side.
    copying: RwLock<()>,
    parked: Mutex<Vec<Thread>>,
}

impl Health {
    /// The fault, once it may be reported.
    pub fn check(&self) -> Result<()> {
        match self.first_reason.get() {
            Some(reason) if self.is_reported.load(Acquire) => Err(Error::fault(reason)),
            _ => Ok(()),
        }
    }

    pub fn is_failing(&self) -> bool {
        self.first_reason.get().is_some()
    }

    /// Returns once the fault is reported.
    pub fn fail(&self, reason: &str) {
        self.first_reason.get_or_init(|| reason.to_owned());
        drop(self.copying.write());
        self.is_reported.store(true, Release);
        self.parked.lock().iter().for_each(Thread::unpark);
    }

    /// Runs a short piece of a copy, holding off any report meanwhile. Returns false, and does
    /// not run it, if the device is failing.
    pub(super) fn copy_unless_failing(&self, piece: impl FnOnce()) -> bool {
        let _copying = self.copying.read();
        (!self.is_failing()).then(piece).is_some()
    }

    /// Parks until `is_done` or a fault is reported. Whoever makes it true unparks this thread.
    pub(super) fn park_until(&self, is_done: impl Fn() -> bool) {
        let this = thread::current();
        self.parked.lock().push(this.clone());
        while !is_done() && !self.is_reported.load(Acquire) {
            thread::park();
        }
        self.parked.lock().retain(|other| other.id() != this.id());
    }
}
