//! A future that polls its own lane for a short time.
//!
//! Being woken by the reactor takes longer than a small kernel does. So while the executor has
//! nothing else to do, the future looks for itself, in short spins with yields between them.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::{Completion, Lane, Stage, pacing};

/// The longest that one poll spins.
const SPIN: Duration = Duration::from_micros(10);
/// Queries between looks at the clock: about two microseconds' worth.
const QUERIES: usize = 8;
/// A yield that takes longer than this shows that other tasks want the thread.
const QUIET_YIELD: Duration = Duration::from_micros(10);
/// For this long after a quiet yield, the thread's futures spin without yielding first.
const QUIET_SPELL: Duration = Duration::from_micros(50);

thread_local! {
    static LAST_QUIET_YIELD: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub(super) struct SelfCheck {
    lane: Arc<Lane>,
    /// When the last poll ended, or the first began.
    paused_at: Instant,
    spent: Duration,
}

impl SelfCheck {
    /// A check, if the operation should end within microseconds.
    pub(super) fn new(completion: &Completion) -> Option<Self> {
        if completion.has_reached(Stage::Done) || !completion.has_reached(Stage::Submitted) {
            return None;
        }
        let lane = completion.place.as_ref()?.lane()?;
        lane.attention.deserves_self_check().then(|| Self {
            lane,
            paused_at: Instant::now(),
            spent: Duration::ZERO,
        })
    }

    /// The first poll. Ready once the operation is done or the reactor should take over.
    pub(super) fn begin(&mut self, completion: &Completion, cx: &mut Context<'_>) -> Poll<()> {
        let now = self.paused_at;
        if LAST_QUIET_YIELD
            .get()
            .is_some_and(|then| now - then < QUIET_SPELL)
        {
            return self.spin(completion, now, cx);
        }
        self.pause(cx)
    }

    /// Each later poll.
    pub(super) fn resume(&mut self, completion: &Completion, cx: &mut Context<'_>) -> Poll<()> {
        let now = Instant::now();
        let is_quiet = now - self.paused_at < QUIET_YIELD;
        LAST_QUIET_YIELD.set(is_quiet.then_some(now));
        if !is_quiet {
            self.lane.poll();
            return Poll::Ready(());
        }
        pacing::forgive();
        self.spin(completion, now, cx)
    }

    fn spin(&mut self, completion: &Completion, start: Instant, cx: &mut Context<'_>) -> Poll<()> {
        let attention = &self.lane.attention;
        loop {
            self.lane.poll_repeatedly(QUERIES);
            if completion.has_reached(Stage::Done) {
                attention.note_self_check(true);
                return Poll::Ready(());
            }
            if start.elapsed() >= SPIN {
                break;
            }
        }
        self.spent += self.paused_at.elapsed();
        if self.spent >= attention.tuning.self_check {
            attention.note_self_check(false);
            return Poll::Ready(());
        }
        self.pause(cx)
    }

    /// Asks to be polled again. On tokio that is after other tasks, timers and sockets have had
    /// their turn, and wakes no other worker; elsewhere it is a plain wake.
    fn pause(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if pin!(tokio::task::yield_now()).poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
        self.paused_at = Instant::now();
        Poll::Pending
    }
}
