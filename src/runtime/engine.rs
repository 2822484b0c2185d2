//! What all users of one physical device share.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, RwLock};
use slab::Slab;

use super::StreamState;
use super::callers::Callers;
use super::clock::Clock;
use super::foreign_code::ForeignCode;
use super::submitters::Submitters;
use crate::backend::{Bound, Context, DeviceId, DeviceInfo, Driver};
use crate::completion::{Completion, Place};
use crate::error::{Error, Result};
use crate::runtime::reactor::{Counters, Health, Reactor};
use crate::sys::Workers;

/// How long a refill of events waits for other threads to leave the driver. One may be stuck there.
const REFILL_PATIENCE: Duration = Duration::from_millis(10);

pub(crate) struct Engine {
    pub(super) reactor: Arc<Reactor>,
    /// Stalling calls hold the write side. Quick calls hold the read side, which callers only
    /// try for, so none of them is ever in the driver when it stalls.
    pub(super) stall_guard: RwLock<()>,
    pub(super) callers: CachePadded<Callers>,
    pub(super) submitters: Submitters,
    pub(super) queues: Mutex<Slab<Weak<StreamState>>>,
    /// The devices that this one can copy to and from directly.
    peers: Mutex<BTreeSet<DeviceId>>,
    pub(super) clock: Clock,
    /// How many turns of the host's have kernels running, which the reactor does not know of.
    pub(super) busy_turns: AtomicUsize,
    pub(super) foreign: ForeignCode,
    /// A thread for each priority that is short of driver streams.
    pub(super) stream_makers: Workers,
    pub loader: Workers,
    /// Apart from the loader, since an unload can wait for any kernel on the device.
    pub unloader: Workers,
}

impl Engine {
    pub(crate) fn start(driver: Box<dyn Driver>) -> Result<Arc<Self>> {
        let submitters = Submitters::start()?;
        let context = Arc::new(Context::new(driver));
        let reactor = Reactor::start(context)?;
        Ok(Arc::new(Self {
            callers: CachePadded::default(),
            submitters,
            clock: Clock::new(&reactor),
            reactor,
            busy_turns: AtomicUsize::new(0),
            stall_guard: RwLock::new(()),
            queues: Mutex::default(),
            peers: Mutex::default(),
            foreign: ForeignCode::new(),
            stream_makers: Workers::on_demand("hip-streams", usize::MAX),
            loader: Workers::on_demand("hip-load", 1),
            unloader: Workers::on_demand("hip-unload", 1),
        }))
    }

    pub(crate) fn context(&self) -> &Context {
        &self.reactor.context
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        self.context().info()
    }

    pub(crate) fn health(&self) -> &Health {
        &self.reactor.health
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.reactor.counters
    }

    pub(crate) fn report_failure(&self, error: Error) {
        self.reactor.report_failure(error);
    }

    /// Whether none of this library's work is in the driver's hands.
    pub(crate) fn is_idle(&self) -> bool {
        self.reactor.load() == 0
            && self.busy_turns.load(Relaxed) == 0
            && !self.foreign.keeps_callers_out()
    }

    /// The side of the stall guard that the submitter's next calls need.
    pub(super) fn submitters_guard(&self, may_stall: bool) -> impl Sized {
        (
            may_stall.then(|| self.stall_guard.write()),
            (!may_stall).then(|| self.stall_guard.read()),
        )
    }

    /// Whether there are events enough for a job, which may be timed.
    #[inline]
    pub(super) fn has_events(&self, is_timed: bool) -> bool {
        !(self.reactor.events.is_low() || is_timed && self.reactor.timing_events.is_low())
    }

    /// For a submitter that holds no guard. Creating events is quick only while nobody submits.
    pub(super) fn refill_events(&self) {
        let are_timed = self.clock.is_in_use();
        if !self.has_events(are_timed) {
            let _exclusive = self.stall_guard.try_write_for(REFILL_PATIENCE);
            self.reactor.events.refill();
            if are_timed {
                self.reactor.timing_events.refill();
            }
        }
    }

    /// Makes slow driver calls, unless the device has failed. Only for the library's own threads.
    pub(crate) fn slow_call<T>(&self, call: impl FnOnce(&Bound<'_>) -> Result<T>) -> Result<T> {
        self.health().check()?;
        // On HIP, binding is the first call to return a fault.
        let result = self.context().enter().and_then(|driver| call(&driver));
        if let Err(fault @ Error::DeviceFault { .. }) = result {
            self.report_failure(fault);
            // Everybody gets the same error, and the reactor is about to publish it.
            self.health().failure().block_until(None);
            return Err(self.health().check().err().unwrap_or(Error::ThreadLost));
        }
        result
    }

    /// Like [`slow_call`](Self::slow_call), for calls that would stall other threads' launches.
    pub(crate) fn stalling_call<T>(&self, call: impl FnOnce(&Bound<'_>) -> Result<T>) -> Result<T> {
        let _exclusive = self.stall_guard.write();
        self.slow_call(call)
    }

    /// Whether `operation` is on one of this device's streams.
    pub(crate) fn runs(&self, operation: &Completion) -> bool {
        let lane = operation.place.as_ref().and_then(Place::lane);
        lane.is_some_and(|lane| Arc::ptr_eq(lane.reactor(), &self.reactor))
    }

    pub(crate) fn add_peer(&self, other: &Self) {
        self.peers.lock().insert(other.info().id);
    }

    pub(crate) fn is_peer_of(&self, other: &Self) -> bool {
        self.peers.lock().contains(&other.info().id) && other.peers.lock().contains(&self.info().id)
    }

    /// Every stream that is open or has work pending.
    pub(crate) fn queues(&self) -> Vec<Arc<StreamState>> {
        let queues = self.queues.lock();
        queues.iter().filter_map(|(_, q)| q.upgrade()).collect()
    }

    /// Refuses a `what` that is on `owner`, unless that is this device.
    #[inline]
    pub(crate) fn check_owns(&self, what: &'static str, owner: &Self) -> Result<()> {
        if std::ptr::eq(self, owner) {
            return Ok(());
        }
        Err(Error::WrongDevice {
            what,
            found: owner.info().id.to_string(),
            expected: self.info().id.to_string(),
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.reactor.stop();
    }
}
