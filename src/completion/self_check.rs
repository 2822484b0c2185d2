//! A future that polls its own stream for a short time.
//!
//! Being woken by the reactor takes longer than a small kernel does. So while the executor has
//! nothing else to do, the future looks for itself, in short spins with yields between them.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::{Completion, Poller, Stage, pacing, yielding};

/// The longest that one poll spins.
const SPIN: Duration = Duration::from_micros(10);
/// Queries between looks at the clock: about two microseconds' worth.
const QUERIES: usize = 8;
/// A yield that takes longer than this shows that other tasks want the thread.
const QUIET_YIELD: Duration = Duration::from_micros(10);
/// For this long after a quiet yield, the thread's futures spin without yielding first.
const QUIET_SPELL: Duration = Duration::from_micros(100);

thread_local! {
    static LAST_QUIET_YIELD: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub(super) struct SelfCheck {
    poller: Arc<dyn Poller>,
    /// When the last poll ended, or the first began.
    paused_at: Instant,
    time_left: Duration,
}

impl SelfCheck {
    /// Sends a new operation on its way, and returns a check if it should end within microseconds.
    pub(super) fn if_imminent(completion: &Completion) -> Option<Self> {
        if completion.has_reached(Stage::Done) {
            return None;
        }
        let poller = completion.position.as_ref()?.poller()?;
        completion.flush(&*poller, true);
        Some(Self {
            time_left: poller.self_check_time(completion.has_reached(Stage::Submitted))?,
            poller,
            paused_at: Instant::now(),
        })
    }

    /// The first poll. Ready once the operation is done or the reactor should take over.
    pub(super) fn begin(&mut self, completion: &Completion, cx: &mut Context<'_>) -> Poll<()> {
        let now = self.paused_at;
        if pacing::is_busy(now) {
            return Poll::Ready(());
        }
        if LAST_QUIET_YIELD
            .get()
            .is_some_and(|then| now - then < QUIET_SPELL)
        {
            return self.spin(completion, now, cx);
        }
        self.pause(completion, cx)
    }

    /// Each later poll.
    pub(super) fn resume(&mut self, completion: &Completion, cx: &mut Context<'_>) -> Poll<()> {
        completion.unwatch_as_owner();
        let now = Instant::now();
        let is_quiet = now - self.paused_at < QUIET_YIELD;
        LAST_QUIET_YIELD.set(is_quiet.then_some(now));
        pacing::note_yield(now - self.paused_at, now);
        if !is_quiet {
            self.poller.poll(1);
            return Poll::Ready(());
        }
        self.spin(completion, now, cx)
    }

    fn spin(&mut self, completion: &Completion, start: Instant, cx: &mut Context<'_>) -> Poll<()> {
        pacing::reset_budget();
        let mut is_first = true;
        let is_done = loop {
            // Each query slows down the thread that is still submitting.
            if completion.has_reached(Stage::Submitted) {
                self.poller.poll(QUERIES);
            } else if std::mem::take(&mut is_first) {
                self.poller.poll(1);
            }
            let is_done = completion.has_reached(Stage::Done);
            if is_done || start.elapsed() >= SPIN {
                break is_done;
            }
        };
        if !is_done {
            self.time_left = self.time_left.saturating_sub(self.paused_at.elapsed());
            if !self.time_left.is_zero() {
                return self.pause(completion, cx);
            }
        }
        self.poller.note_self_check(is_done);
        Poll::Ready(())
    }

    fn pause(&mut self, completion: &Completion, cx: &mut Context<'_>) -> Poll<()> {
        // The second wake that a yield needs. It does not hurry the reactor.
        if !completion.watch_as_owner(cx.waker()) {
            return Poll::Ready(());
        }
        yielding::ask_for_next_poll(cx);
        self.paused_at = Instant::now();
        Poll::Pending
    }
}
