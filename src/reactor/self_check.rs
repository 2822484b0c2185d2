//! A future that polls its own lane for a short time.
//!
//! Being woken by the reactor takes longer than a small kernel does. So while the executor has
//! nothing else to do, the future looks for itself, in short spins with yields between them.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::{Completion, Lane, Stage, pacing};

/// The longest that one poll spins.
const SPIN: Duration = Duration::from_micros(8);
/// A yield that takes longer than this shows that other tasks want the thread.
const QUIET_YIELD: Duration = Duration::from_micros(10);

pub(super) struct SelfCheck {
    lane: Arc<Lane>,
    yielded_at: Instant,
    spent: Duration,
}

impl SelfCheck {
    /// Yields and returns the check, if the operation should end within microseconds. The first
    /// yield costs nothing, as the device has yet to start.
    pub(super) fn begin(completion: &Completion, cx: &mut Context<'_>) -> Option<Self> {
        if completion.has_reached(Stage::Done) || !completion.has_reached(Stage::Submitted) {
            return None;
        }
        let lane = completion.place.as_ref()?.lane()?;
        lane.deserves_self_check().then(|| Self {
            lane,
            yielded_at: yield_to_executor(cx),
            spent: Duration::ZERO,
        })
    }

    /// Ready once the operation is done or the reactor should take over.
    pub(super) fn resume(&mut self, completion: &Completion, cx: &mut Context<'_>) -> Poll<()> {
        let resumed_at = Instant::now();
        let is_quiet = resumed_at - self.yielded_at < QUIET_YIELD;
        loop {
            self.lane.poll();
            if completion.has_reached(Stage::Done) {
                if is_quiet {
                    self.lane.note_self_check(true);
                    pacing::forgive();
                }
                return Poll::Ready(());
            }
            if !is_quiet {
                return Poll::Ready(());
            }
            if resumed_at.elapsed() >= SPIN {
                break;
            }
        }
        self.spent += self.yielded_at.elapsed();
        if self.spent >= self.lane.tuning().self_check {
            self.lane.note_self_check(false);
            return Poll::Ready(());
        }
        self.yielded_at = yield_to_executor(cx);
        Poll::Pending
    }
}

/// Asks to be polled again. On tokio that is after other tasks, timers and sockets have had
/// their turn, and wakes no other worker; elsewhere it is a plain wake.
fn yield_to_executor(cx: &mut Context<'_>) -> Instant {
    if pin!(tokio::task::yield_now()).poll(cx).is_ready() {
        cx.waker().wake_by_ref();
    }
    Instant::now()
}
