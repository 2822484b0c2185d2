//! How far one operation has come, and who waits for it.

mod held;
mod kept;
mod unread;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::Waker;

use slab::Slab;
use smallvec::SmallVec;

use super::{Position, Timing};
use crate::error::{Error, Result};
use crate::sys::sync::{AtomicU16, Mutex};

const BEGUN: u16 = 1;
const ABORTED: u16 = 1 << 1;
const FAILED: u16 = 1 << 2;
const SUBMITTED: u16 = 1 << 3;
const DONE: u16 = 1 << 4;
// These two let the thread that advances an operation skip the lock when nobody waits.
const WATCHED_UNTIL_SUBMITTED: u16 = 1 << 5;
const WATCHED_UNTIL_DONE: u16 = 1 << 6;
/// An abort has come, in time or not. Work that goes in steps looks at this between them.
const STOP_REQUESTED: u16 = 1 << 7;
/// Others count on the work, so only its parent may still withdraw it.
const COMMITTED: u16 = 1 << 8;
/// Its future is gone unread.
const ABANDONED: u16 = 1 << 9;
const REPORTED_ELSEWHERE: u16 = 1 << 10;
/// It is in the wait graph.
const HELD: u16 = 1 << 11;
/// Something other than its future waits for it, or may: an event, or work on another stream.
const WANTED: u16 = 1 << 13;
/// It has resources to drop before it is done.
const KEEPS: u16 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// In the driver's hands. From here on, only a device fault can make the operation fail.
    Submitted,
    /// Finished, with its resources released.
    Done,
}

impl Stage {
    /// The bit that says the stage is reached, and the one that says somebody waits for it.
    fn bits(self) -> (u16, u16) {
        match self {
            Self::Submitted => (SUBMITTED, WATCHED_UNTIL_SUBMITTED),
            Self::Done => (DONE, WATCHED_UNTIL_DONE),
        }
    }
}

/// Tells one operation's futures apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Awaiter {
    Owner,
    Other(Stage, usize),
}

/// Hears that a future is pending, or with `false` that it has been dropped.
type AwaitObserver = fn(&Completion, Awaiter, bool);

/// Keeps failures that nobody has read.
pub(crate) trait ErrorSink: Send + Sync {
    fn report(&self, error: Error);
}

pub(crate) struct Completion {
    state: AtomicU16,
    waiters: Mutex<Waiters>,
    /// Absent for work that runs on no stream.
    pub position: Option<Position>,
}

#[derive(Default)]
struct Waiters {
    /// The waker of the operation's own future, which is all that most operations have.
    owner: Option<Waker>,
    /// The first that stays until the end. Every child of a scope has one.
    follower: Option<Waker>,
    rare: Option<Box<Rare>>,
}

impl Waiters {
    fn others(&mut self, stage: Stage) -> &mut Slab<Waker> {
        &mut self.rare.get_or_insert_default().by_stage[stage as usize]
    }
}

/// Small enough for glibc to free it without a lock.
#[derive(Default)]
struct Rare {
    by_stage: [Slab<Waker>; 2],
    failure: Option<Box<Failure>>,
    timing: Option<Box<Timing>>,
    observer: Option<AwaitObserver>,
    /// The failure elsewhere for which the work was cancelled.
    withdrawn_for: Option<Box<Error>>,
    kept: Option<Box<Kept>>,
}

#[derive(Default)]
struct Kept(Vec<Arc<dyn Any + Send + Sync>>);

struct Failure {
    error: Error,
    /// The name of what failed, for those that needed its data.
    operation: Option<String>,
    /// Where it goes if its future is dropped unread.
    sink: Option<Arc<dyn ErrorSink>>,
}

impl Completion {
    #[inline]
    pub(crate) fn new(position: Option<Position>) -> Self {
        Self {
            state: AtomicU16::new(0),
            waiters: Mutex::default(),
            position,
        }
    }

    /// For work on the host that cannot be aborted.
    pub(crate) fn begun() -> Self {
        let completion = Self::new(None);
        completion.state.store(BEGUN, Release);
        completion
    }

    /// Tells streams apart.
    #[inline]
    pub(crate) fn stream_id(&self) -> Option<usize> {
        self.position.as_ref().map(Position::stream_id)
    }

    #[inline]
    pub(crate) fn set_number(&self, number: u64) {
        self.position.iter().for_each(|it| it.set_number(number));
    }

    /// Its number on its stream, or 0 if it has none.
    #[inline]
    pub(crate) fn number(&self) -> u64 {
        self.position.as_ref().map_or(0, Position::number)
    }

    #[inline]
    pub(crate) fn has_reached(&self, stage: Stage) -> bool {
        self.state.load(Acquire) & stage.bits().0 != 0
    }

    /// Whether it has reached `stage` with no failure so far.
    #[inline]
    pub(crate) fn has_passed(&self, stage: Stage) -> bool {
        let reached = stage.bits().0;
        self.state.load(Acquire) & (reached | FAILED) == reached
    }

    /// Keeps it from sharing a fence with later operations, unless it is submitted already.
    #[inline]
    pub(crate) fn want(&self) {
        if self.state.load(Acquire) & (WANTED | SUBMITTED) == 0 {
            self.state.fetch_or(WANTED, Release);
        }
    }

    #[inline]
    pub(crate) fn is_wanted(&self) -> bool {
        self.state.load(Acquire) & WANTED != 0
    }

    /// Whether it is pending, and has neither a future nor anything else that wants it.
    #[inline]
    pub(crate) fn is_detached(&self) -> bool {
        self.state.load(Acquire) & (ABANDONED | WANTED | DONE) == ABANDONED
    }

    /// The failure so far, if any.
    #[inline]
    pub(crate) fn result(&self) -> Result<()> {
        if self.state.load(Acquire) & FAILED == 0 {
            return Ok(());
        }
        self.stored_result()
    }

    #[cold]
    fn stored_result(&self) -> Result<()> {
        let waiters = self.waiters.lock();
        let error = waiters
            .rare
            .as_ref()
            .and_then(|rare| Some(rare.failure.as_ref()?.error.clone()));
        error.map_or(Ok(()), Err)
    }

    /// The failure so far, as an operation that needs this one's data sees it.
    #[inline]
    pub(crate) fn poison(&self) -> Result<()> {
        let poison =
            |error| (self.first_cause(error)).into_poison(self.failed_operation().as_deref());
        self.result().map_err(poison)
    }

    /// Notes that if the work ends as cancelled, nobody has asked for that: `cause` is to blame.
    pub(crate) fn withdraw_for(&self, cause: &Error) {
        let mut waiters = self.waiters.lock();
        let withdrawn_for = &mut waiters.rare.get_or_insert_default().withdrawn_for;
        withdrawn_for.get_or_insert_with(|| Box::new(cause.clone()));
    }

    /// What the poison of `error`, which is this work's, must name.
    #[cold]
    pub(crate) fn first_cause(&self, error: Error) -> Error {
        let waiters = self.waiters.lock();
        let cause = (waiters.rare.as_ref()).and_then(|rare| rare.withdrawn_for.as_deref());
        let cause = cause.filter(|_| matches!(error, Error::Cancelled)).cloned();
        cause.unwrap_or(error)
    }

    #[cold]
    pub(crate) fn failed_operation(&self) -> Option<String> {
        let waiters = self.waiters.lock();
        waiters.rare.as_ref()?.failure.as_ref()?.operation.clone()
    }

    /// Asks that the work be skipped. Returns false if it has begun, or is committed.
    pub(crate) fn abort(&self) -> bool {
        self.abort_unless(BEGUN | SUBMITTED | COMMITTED)
    }

    /// For nested work, which may be waiting for the parent that waits for it.
    pub(crate) fn abort_even_if_committed(&self) -> bool {
        self.abort_unless(BEGUN | SUBMITTED)
    }

    /// Makes [`abort`](Self::abort) fail from now on.
    pub(crate) fn commit(&self) {
        self.state.fetch_or(COMMITTED, Release);
    }

    fn abort_unless(&self, obstacles: u16) -> bool {
        self.state.fetch_or(STOP_REQUESTED, Release);
        let request = |state: u16| (state & obstacles == 0).then_some(state | ABORTED);
        self.state.fetch_update(AcqRel, Acquire, request).is_ok()
    }

    pub(crate) fn is_stop_requested(&self) -> bool {
        self.state.load(Acquire) & STOP_REQUESTED != 0
    }

    /// Fails if an abort has come in time.
    #[inline]
    pub(crate) fn check_not_aborted(&self) -> Result<()> {
        if self.state.load(Acquire) & ABORTED == 0 {
            Ok(())
        } else {
            Err(Error::Cancelled)
        }
    }

    /// Ends the time in which the work can be aborted.
    #[inline]
    pub(crate) fn begin(&self) -> Result<()> {
        if self.state.fetch_or(BEGUN, AcqRel) & ABORTED == 0 {
            Ok(())
        } else {
            Err(Error::Cancelled)
        }
    }

    /// Records a failure, replacing any earlier one.
    pub(crate) fn fail(&self, error: Error) {
        self.fail_as(None, error);
    }

    /// The same, with the name that its poison will have.
    pub(crate) fn fail_as(&self, operation: Option<String>, error: Error) {
        let failure = Box::new(Failure {
            error,
            operation,
            sink: None,
        });
        let mut waiters = self.waiters.lock();
        let _replaced = (waiters.rare.get_or_insert_default().failure).replace(failure);
        drop(waiters);
        self.state.fetch_or(FAILED, Release);
    }

    pub(crate) fn set_timing(&self, timing: Timing) {
        self.waiters.lock().rare.get_or_insert_default().timing = Some(Box::new(timing));
    }

    /// Present once a timed operation has succeeded.
    pub(crate) fn timing(&self) -> Option<Timing> {
        if !self.has_passed(Stage::Done) {
            return None;
        }
        self.waiters
            .lock()
            .rare
            .as_ref()?
            .timing
            .as_deref()
            .copied()
    }

    /// Moves on to `stage`. The waiters are woken when `wakeups` is dropped.
    pub(crate) fn advance(&self, stage: Stage, wakeups: &mut Wakeups) {
        let (reached, watched) = stage.bits();
        let before = self.release_and_set(reached | SUBMITTED);
        let skips_submission = before & (SUBMITTED | WATCHED_UNTIL_SUBMITTED);
        if before & watched == 0 && skips_submission != WATCHED_UNTIL_SUBMITTED {
            return;
        }
        let mut waiters = self.waiters.lock();
        if stage == Stage::Done {
            wakeups.0.extend(waiters.owner.take());
            wakeups.0.extend(waiters.follower.take());
        }
        if let Some(rare) = &mut waiters.rare {
            for wakers in &mut rare.by_stage[..=stage as usize] {
                wakeups.0.extend(wakers.drain());
            }
        }
    }

    /// Ends the operation and wakes its waiters.
    pub(crate) fn finish(&self, result: Result<()>) {
        if let Err(error) = result {
            self.fail(error);
        }
        self.advance(Stage::Done, &mut Wakeups::default());
    }

    /// Sets the waker of the operation's own future. Returns false, instead, if it is done.
    pub(crate) fn watch_as_owner(&self, waker: &Waker) -> bool {
        self.watch_with(Stage::Done, waker.clone(), |waiters, waker| {
            waiters.owner.replace(waker)
        })
    }

    /// Adds a waker that fires at the end, and cannot be taken back. Returns false, instead, if the
    /// operation is done.
    pub(crate) fn follow(&self, waker: Waker) -> bool {
        self.watch_with(Stage::Done, waker, |waiters, waker| {
            match waiters.follower {
                None => waiters.follower = Some(waker),
                Some(_) => _ = waiters.others(Stage::Done).insert(waker),
            }
            None
        })
    }

    /// Adds a waker that fires once, or replaces the one under `key`. Returns false, instead, if
    /// the stage is reached.
    pub(crate) fn watch(&self, stage: Stage, key: &mut Option<usize>, waker: &Waker) -> bool {
        self.watch_with(stage, waker.clone(), |waiters, waker| {
            let wakers = waiters.others(stage);
            match *key {
                Some(key) => Some(std::mem::replace(&mut wakers[key], waker)),
                None => {
                    *key = Some(wakers.insert(waker));
                    None
                }
            }
        })
    }

    /// Cloning and dropping a waker runs foreign code, so neither happens under the lock.
    fn watch_with(
        &self,
        stage: Stage,
        waker: Waker,
        store: impl FnOnce(&mut Waiters, Waker) -> Option<Waker>,
    ) -> bool {
        let (reached, watched) = stage.bits();
        let mut waiters = self.waiters.lock();
        // Whoever sees the watched bit takes the lock, and so finds the waker.
        let is_pending = self.state.fetch_or(watched, AcqRel) & reached == 0;
        let unused = if is_pending {
            store(&mut waiters, waker)
        } else {
            Some(waker)
        };
        drop(waiters);
        drop(unused);
        is_pending
    }

    /// Whether `waker` is still among its waiters.
    pub(crate) fn will_wake(&self, waker: &Waker) -> bool {
        let waiters = self.waiters.lock();
        let others = waiters
            .rare
            .iter()
            .flat_map(|rare| &rare.by_stage)
            .flatten();
        (waiters.owner.iter().chain(others.map(|(_, other)| other))).any(|w| w.will_wake(waker))
    }

    pub(crate) fn unwatch_as_owner(&self) {
        let waker = self.waiters.lock().owner.take();
        drop(waker);
        self.note_await(Awaiter::Owner, false);
    }

    pub(crate) fn unwatch(&self, stage: Stage, key: usize) {
        // First, while no other future can have the key.
        self.note_await(Awaiter::Other(stage, key), false);
        let mut waiters = self.waiters.lock();
        let rare = waiters.rare.as_mut();
        let waker = rare.and_then(|rare| rare.by_stage[stage as usize].try_remove(key));
        drop(waiters);
        drop(waker);
    }
}

/// Wakers that fire when this is dropped. Declare it before any guard: a waker may launch work,
/// drop a buffer or panic.
#[derive(Default)]
pub(crate) struct Wakeups(SmallVec<[Waker; 2]>);

impl Drop for Wakeups {
    #[inline]
    fn drop(&mut self) {
        if !self.0.is_empty() {
            self.fire();
        }
    }
}

impl Wakeups {
    fn fire(&mut self) {
        for waker in self.0.drain(..) {
            // The panic hook has reported a panic. The other waiters are owed their wake-up.
            drop(catch_unwind(AssertUnwindSafe(|| waker.wake())));
        }
    }
}
