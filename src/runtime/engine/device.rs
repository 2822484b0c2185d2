//! The state of one physical device.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::callers::Callers;
use super::submitters::Submitters;
use crate::backend::{Context, DeviceId, Driver, RawModule};
use crate::error::{Error, Result};
use crate::runtime::automatic::History;
use crate::runtime::clock::Clock;
use crate::runtime::driver_access::DriverAccess;
use crate::runtime::graph_cache::ChainCaches;
use crate::runtime::reactor::{Counters, Reactor};
use crate::sys::Workers;

/// How long a refill of events waits for other threads to leave the driver. One may be stuck there.
const REFILL_PATIENCE: Duration = Duration::from_millis(10);

pub(crate) struct Engine {
    /// Apart from the rest, since the cached graphs need it and may outlive the engine.
    access: Arc<DriverAccess>,
    callers: CachePadded<Callers>,
    pub(in crate::runtime) submitters: Submitters,
    pub(in crate::runtime) chains: ChainCaches,
    pub history: History,
    pub(in crate::runtime) clock: Clock,
    /// The devices that this one can copy to and from directly.
    peers: Mutex<BTreeSet<DeviceId>>,
    /// How many host steps have kernels running, which the reactor does not know of.
    pub(super) busy_host_steps: AtomicUsize,
    /// How many [`CallersOut`](super::CallersOut) there are.
    pub(super) exclusions: AtomicUsize,
    /// Held by the first of those until the callers have left the driver.
    pub(super) excluding: Mutex<()>,
    /// Unbounded, since a collective's call can wait for one that has yet to start.
    pub foreign_callers: Workers,
    /// Apart from those, since a free can wait for any kernel, and many may come at once.
    pub(super) foreign_dropper: Workers,
    /// A thread for each priority that is short of driver streams.
    pub(super) stream_makers: Workers,
    /// Apart from the loader, since an unload can wait for any kernel on the device.
    pub unloader: Workers,
}

impl Deref for Engine {
    type Target = Arc<DriverAccess>;

    #[inline]
    fn deref(&self) -> &Arc<DriverAccess> {
        &self.access
    }
}

impl Engine {
    /// Stalling.
    pub(crate) fn start(driver: Box<dyn Driver>) -> Result<Arc<Self>> {
        let (submitters, stand_in) = (Submitters::start()?, driver.stand_in());
        let access = DriverAccess::new(Reactor::start(Arc::new(Context::new(driver)))?);
        let chains = ChainCaches::new(&access);
        if let Some(stand_in) = stand_in
            // SAFETY: the driver has given the function.
            && let Err(error) = access.stalling_call(|driver| unsafe { chains.stock(&access, driver, stand_in) })
        {
            tracing::warn!(%error, "fewer launches will go through one-node graphs");
        }
        Ok(Arc::new(Self {
            callers: CachePadded::default(),
            submitters,
            chains,
            history: History::new(),
            clock: Clock::new(&access.reactor),
            peers: Mutex::default(),
            busy_host_steps: AtomicUsize::new(0),
            exclusions: AtomicUsize::new(0),
            excluding: Mutex::new(()),
            foreign_callers: Workers::on_demand("hip-foreign", usize::MAX),
            foreign_dropper: Workers::on_demand("hip-release", 1),
            stream_makers: Workers::on_demand("hip-streams", usize::MAX),
            unloader: Workers::on_demand("hip-unload", 1),
            access,
        }))
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.reactor.counters
    }

    /// Lets this thread, which may be an executor's, make quick calls while it has the result.
    #[inline]
    pub(in crate::runtime) fn try_admit_caller(&self) -> Option<impl Sized> {
        let (entry, guard) = (self.callers.try_enter()?, self.stall_guard.try_read()?);
        // Asked under the guard, for which the first exclusion waits.
        (self.exclusions.load(Relaxed) == 0 && self.context().admits_this_thread())
            .then_some((guard, entry))
    }

    /// Whether none of this library's work is in the driver's hands.
    pub(crate) fn is_idle(&self) -> bool {
        self.reactor.load() == 0 && !self.has_work_outside_the_reactor()
    }

    /// Whether a host step or another library may have kernels running.
    pub(in crate::runtime) fn has_work_outside_the_reactor(&self) -> bool {
        self.busy_host_steps.load(Relaxed) > 0 || self.exclusions.load(Relaxed) > 0
    }

    /// Whether there are events enough for an operation, which may be timed.
    #[inline]
    pub(in crate::runtime) fn has_events(&self, is_timed: bool) -> bool {
        !(self.reactor.events.is_low() || is_timed && self.reactor.timing_events.is_low())
    }

    /// For a submitter that holds no guard. Creating events is quick only while nobody submits.
    pub(in crate::runtime) fn refill_events(&self) {
        let are_timed = self.clock.is_in_use() || self.history.is_in_use();
        if !self.has_events(are_timed) {
            let _exclusive = self.stall_guard.try_write_for(REFILL_PATIENCE);
            self.reactor.events.refill();
            if are_timed {
                self.reactor.timing_events.refill();
            }
        }
    }

    /// Slow.
    ///
    /// # Safety
    ///
    /// The module is this device's, and nothing holds it any more. This is the unloader's thread.
    pub(crate) unsafe fn unload(&self, module: RawModule) -> Result<()> {
        self.slow_call(|driver| {
            // SAFETY: the caller's promise, so none of the module's kernels is pending.
            unsafe {
                self.chains.evict_unloaded(driver);
                driver.unload(module);
            }
            Ok(())
        })
    }

    pub(crate) fn add_peer(&self, other: &Self) {
        self.peers.lock().insert(other.info().id);
    }

    pub(crate) fn is_peer_of(&self, other: &Self) -> bool {
        self.peers.lock().contains(&other.info().id) && other.peers.lock().contains(&self.info().id)
    }

    /// Refuses a `what` that is on `owner`, unless that is this device.
    #[inline]
    pub(crate) fn check_owns(&self, what: &'static str, owner: &Self) -> Result<()> {
        if std::ptr::eq(self, owner) {
            return Ok(());
        }
        Err(self.wrong_device(what, owner))
    }

    #[cold]
    fn wrong_device(&self, what: &'static str, owner: &Self) -> Error {
        Error::WrongDevice {
            what,
            found: owner.info().id.to_string(),
            expected: self.info().id.to_string(),
        }
    }
}
