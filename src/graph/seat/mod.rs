//! The turns that replays take with a graph's instances.
//!
//! A [`Seat`] is a place for one instance. Its replays are submitted in the order in which they
//! took it. One that brings other contents than the one before it first waits, on the host, until
//! that has finished. So an instance is never in flight when it differs from what a replay wants,
//! even if replays in between were skipped.
//!
//! An instance keeps its memory and modules until it is updated or destroyed. After a change of
//! those it is *outdated*, and `expiry` and `reclaim` see to it that it does not stay so.

mod expiry;
mod reclaim;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::Mutex;

use super::draft::{Owners, Snapshot};
use super::instance::{Contents, Instance};
use super::plan::Plan;
use super::shared_draft::DraftLink;
use crate::backend::{Bound, RawStream, abandoned};
use crate::completion::{self, Completion, Stage};
use crate::device::{Device, Owner};
use crate::error::Result;
use crate::runtime::{Engine, Executable, Hold, Need, Request, Work};
use crate::stream::Stream;
use crate::trace::{Description, Kind};

/// One runs, one is queued behind it, and one is being updated.
const SEATS: usize = 3;
/// Leaves room in a stream's window for a second launch of the largest graph.
const HEAVIEST_LAUNCH: usize = 160;
/// A job of this weight is the submitter's, so more updates need not count.
const HEAVIEST_UPDATE: usize = 64;

pub(super) struct Seats {
    engine: Arc<Engine>,
    /// Its lock comes before that of the state.
    draft: DraftLink,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The least recently used first. A caller takes its seat out while it queues, so no lock is
    /// held across the driver or a waker.
    seats: Vec<Seat>,
    /// The draft's.
    generation: u64,
    is_expiry_due: bool,
}

#[derive(Clone, Default)]
struct Seat {
    shared: Arc<Mutex<Shared>>,
    turns: u64,
    last: Option<Arc<Completion>>,
    /// Since when `last` has its place in the order. Absent if it was a follower.
    placed_at: Option<Instant>,
    /// Nothing says when the instance lets go of the last contents, so those need owners.
    kept: Option<Kept>,
}

#[derive(Clone)]
struct Kept {
    plan: Arc<Plan>,
    owners: Arc<Owners>,
    landing: Option<Owner>,
}

#[derive(Default)]
struct Shared {
    instance: Option<Instance>,
    /// The last turn that was not skipped.
    turn: u64,
    /// Up to this turn, the instance may be reclaimed at any moment.
    uncertain_until: u64,
}

impl Seat {
    fn is_idle(&self) -> bool {
        self.last
            .as_ref()
            .is_none_or(|last| last.has_reached(Stage::Done))
    }

    fn has(&self, snapshot: &Snapshot) -> bool {
        let kept = self.kept.as_ref();
        kept.is_some_and(|kept| Arc::ptr_eq(&kept.plan, &snapshot.plan) && kept.landing.is_none())
    }

    fn owns_other_than(&self, snapshot: &Snapshot) -> bool {
        let kept = self.kept.as_ref();
        kept.is_some_and(|kept| !Arc::ptr_eq(&kept.owners, &snapshot.owners))
    }
}

impl Seats {
    pub(super) fn new(device: &Device, draft: DraftLink) -> Arc<Self> {
        let seats = Arc::new(Self {
            engine: device.engine().clone(),
            draft,
            state: Mutex::default(),
        });
        reclaim::register(&seats, device);
        seats
    }

    /// Adds an instance that was made from `snapshot` and `landing`.
    pub(super) fn add(&self, instance: Instance, snapshot: Snapshot, landing: Option<Owner>) {
        let Snapshot { plan, owners, .. } = snapshot;
        let mut seat = Seat::default();
        seat.shared.lock().instance = Some(instance);
        seat.kept = Some(Kept {
            plan,
            owners,
            landing,
        });
        self.state.lock().seats.push(seat);
    }

    /// Queues a replay. `stream` is of the graph's device, and the snapshot has steps.
    pub(super) fn enqueue(
        self: &Arc<Self>,
        stream: &Stream,
        snapshot: &Snapshot,
        landing: Option<Owner>,
    ) -> Result<Arc<Completion>> {
        let mut seat = self.take(snapshot, stream);
        let is_change = !seat.has(snapshot);
        let wait = if is_change {
            let arrival = landing
                .as_ref()
                .and_then(|owner| owner.allocation().arrival());
            on_host(seat.last.as_ref(), arrival).map(|wait| (wait, Need::Success))
        } else {
            seat.last.clone().map(|last| (last, Need::Order))
        };
        let own = || -> Hold {
            let leftovers = seat.leftovers(snapshot, stream.device());
            Arc::new((snapshot.owners.clone(), landing.clone(), leftovers))
        };
        let mut request = Request::default().owning_while_it_follows(&own);
        snapshot
            .owners
            .uses
            .iter()
            .for_each(|u| u.declare(&mut request));
        request.hold(snapshot.sources.clone());
        if let Some((operation, need)) = &wait {
            request.after(operation, *need);
        }
        let replay = Replay {
            engine: stream.device().engine().clone(),
            shared: seat.shared.clone(),
            turn: seat.turns + 1,
            previous: seat.last.clone(),
            is_change,
            contents: Contents {
                plan: snapshot.plan.clone(),
                landing: landing.as_ref().map(|owner| owner.allocation().clone()),
            },
            quick_updates: OnceCell::new(),
            is_skipped: true,
        };
        let queued = stream.enqueue(request, replay);
        if let Ok(completion) = &queued {
            let (plan, owners) = (snapshot.plan.clone(), snapshot.owners.clone());
            seat.turns += 1;
            seat.last = Some(completion.clone());
            seat.placed_at = (!completion.is_held()).then(Instant::now);
            seat.kept = Some(Kept {
                plan,
                owners,
                landing,
            });
        }
        if seat.kept.is_some() {
            let mut state = self.state.lock();
            state.seats.push(seat);
            // A replay that a scope held back has the arguments of its call.
            self.schedule_expiry(state);
        }
        queued
    }

    fn take(&self, snapshot: &Snapshot, stream: &Stream) -> Seat {
        let seats = &mut self.state.lock().seats;
        // A replay that follows a scope's child may be waiting for this one, or for its caller.
        let is_open = |seat: &Seat| {
            let last = seat.last.as_ref();
            last.is_none_or(|last| !last.is_held() || stream.queue.count_after(last).is_some())
        };
        // Using a seat is what makes it let go of buffers that the graph no longer has.
        let outdated = seats
            .iter()
            .position(|s| s.is_idle() && s.owns_other_than(snapshot));
        let best = outdated
            .or_else(|| seats.iter().rposition(|s| s.has(snapshot) && is_open(s)))
            .or_else(|| seats.iter().position(Seat::is_idle))
            .or_else(|| {
                seats
                    .iter()
                    .position(is_open)
                    .filter(|_| seats.len() >= SEATS)
            });
        best.map(|at| seats.remove(at)).unwrap_or_default()
    }
}

/// What finishes after both, with `arrival`'s result. It is on no stream, so the host waits for it.
fn on_host(
    last: Option<&Arc<Completion>>,
    arrival: Option<&Arc<Completion>>,
) -> Option<Arc<Completion>> {
    let Some(last) = last.filter(|last| !last.has_reached(Stage::Done)) else {
        return arrival.cloned();
    };
    let both = Arc::new(Completion::begun());
    let (to_finish, arrival) = (both.clone(), arrival.cloned());
    completion::when_all_done(
        arrival.clone().into_iter().chain([last.clone()]),
        move || {
            to_finish.finish(arrival.map_or(Ok(()), |arrival| arrival.result()));
        },
    );
    Some(both)
}

struct Replay {
    engine: Arc<Engine>,
    shared: Arc<Mutex<Shared>>,
    turn: u64,
    previous: Option<Arc<Completion>>,
    /// Whether it waits on the host for `previous`.
    is_change: bool,
    contents: Contents,
    quick_updates: OnceCell<Option<usize>>,
    is_skipped: bool,
}

impl Replay {
    /// None where it may stall, or where that cannot be told yet.
    fn quick_updates(&self) -> Option<usize> {
        // From then on, nothing touches the instance before this replay does.
        let is_settled = self
            .previous
            .as_ref()
            .is_none_or(|p| p.has_passed(Stage::Submitted));
        if !is_settled {
            return self.quick_updates.get().copied().flatten();
        }
        *self.quick_updates.get_or_init(|| {
            let shared = self.shared.lock();
            let instance = shared.instance.as_ref();
            let instance = instance.filter(|_| self.turn > shared.uncertain_until)?;
            instance.quick_updates(&self.contents)
        })
    }
}

impl Work for Replay {
    fn describe(&self) -> Description {
        Kind::Replay.into()
    }

    unsafe fn submit(&mut self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        self.is_skipped = false;
        let is_quick = self.quick_updates().is_some();
        let old = {
            let mut shared = self.shared.lock();
            shared.turn = self.turn;
            shared.instance.take()
        };
        // SAFETY: the device was checked, and the landing awaited. The module's docs say why the
        // instance is idle if it must be.
        let mut instance =
            unsafe { Instance::adapt(old, &self.engine, driver, &self.contents, is_quick) }?;
        // SAFETY: the job keeps the instance, and follows the seat's previous replay.
        let result = unsafe { instance.launch(driver, stream) };
        self.shared.lock().instance = Some(instance);
        result
    }

    fn weight(&self) -> usize {
        let launch =
            Executable::weight(&self.engine, self.contents.plan.wiring.steps).min(HEAVIEST_LAUNCH);
        let updates = self.quick_updates().unwrap_or(usize::MAX);
        launch + updates.min(HEAVIEST_UPDATE)
    }

    fn may_stall(&self) -> bool {
        let functions = &self.contents.plan.summary.functions;
        self.quick_updates().is_none() || functions.iter().any(|f| !f.has_run.load(Relaxed))
    }

    fn name_kernels(&self, names: &mut BTreeSet<String>) {
        self.contents.plan.name_kernels(names);
    }

    fn abandon_copies(&self) {
        if !self.is_skipped {
            self.contents.copies().for_each(abandoned::abandon);
        }
    }
}

impl Drop for Replay {
    /// A skipped replay leaves the instance with memory that the seat no longer owns, and that an
    /// allocation may be waiting for. So the instance has to go.
    fn drop(&mut self) {
        if !self.is_skipped {
            return;
        }
        // A refused replay has made no waits, and comes here too.
        let awaited = if self.is_change {
            Stage::Done
        } else {
            Stage::Submitted
        };
        if self
            .previous
            .as_ref()
            .is_none_or(|p| p.has_reached(awaited))
        {
            let mut shared = self.shared.lock();
            let is_latest = shared.turn < self.turn;
            let outdated = shared
                .instance
                .take_if(|i| is_latest && !i.has_resources_of(&self.contents));
            drop(shared);
            drop(outdated);
        }
    }
}
