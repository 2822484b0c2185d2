//! Limits how long a caller's thread stays in the driver, so that a burst of launches does not
//! hold up the executor's other tasks.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tokio::task;

const ALLOWANCE: Duration = Duration::from_micros(100);
/// For a task that has the device to itself, and awaits what it has queued. Handing its work to
/// another thread would take about as long as this.
const LONE_ALLOWANCE: Duration = Duration::from_micros(500);

#[derive(Clone, Copy)]
struct Account {
    /// Time spent submitting, less the time since spent on other things.
    debt: Duration,
    as_of: Instant,
    /// The tokio task that made the last call.
    task: Option<task::Id>,
}

impl Account {
    /// As it stands for a call at `now`, and whether that is within the allowance. A task's first
    /// call always is: the submitter would wake it from outside, and tokio serves such tasks last.
    #[inline]
    fn for_call(self, now: Instant, task: Option<task::Id>) -> (Self, bool) {
        let debt = self.debt.saturating_sub(now - self.as_of);
        let (as_of, is_within_allowance) = (now, debt < ALLOWANCE || task != self.task);
        (Self { debt, as_of, task }, is_within_allowance)
    }
}

/// Two yields in a row that take longer than this show that the thread is *busy* with other tasks.
/// Dozens of tasks that only launch must stay under it, or they are served slower and unfairly.
const LONG_YIELD: Duration = Duration::from_millis(1);
/// How long it then counts as that, before one of its futures yields again to find out.
const BUSY_PERIOD: Duration = Duration::from_millis(50);

thread_local! {
    static WAS_LAST_YIELD_LONG: Cell<bool> = const { Cell::new(false) };
    static BUSY_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Absent while the thread has nothing else to do.
    static ACCOUNT: Cell<Option<Account>> = const { Cell::new(None) };
}

/// One call that queues work. It is charged to its thread when it is dropped.
pub(crate) struct Pace {
    at_start: Option<Account>,
    is_within_allowance: bool,
}

impl Pace {
    /// An idle thread's call is free, which keeps the clock off the path of a lone launch.
    #[inline]
    pub(crate) fn begin() -> Self {
        let start = |account: Account| account.for_call(Instant::now(), task::try_id());
        let (at_start, is_within_allowance) = ACCOUNT.get().map(start).unzip();
        Self {
            at_start,
            is_within_allowance: is_within_allowance.unwrap_or(true),
        }
    }

    /// When the call began, if the clock was read.
    pub(crate) fn began_at(&self) -> Option<Instant> {
        self.at_start.map(|account| account.as_of)
    }

    /// Whether this call may enter the driver itself.
    pub(crate) fn may_submit(&self) -> bool {
        self.is_within_allowance && !self.began_at().is_some_and(is_busy)
    }

    /// The same for a run of operations, on a device that has no other work.
    pub(crate) fn may_submit_alone(&self) -> bool {
        (self.at_start).is_none_or(|it| it.debt < LONE_ALLOWANCE && !is_busy(it.as_of))
    }
}

impl Drop for Pace {
    fn drop(&mut self) {
        let now = Instant::now();
        let (debt, task) = match self.at_start {
            Some(at_start) => (at_start.debt + (now - at_start.as_of), at_start.task),
            None => (Duration::ZERO, task::try_id()),
        };
        ACCOUNT.set(Some(Account {
            debt: debt.min(LONE_ALLOWANCE + ALLOWANCE),
            as_of: now,
            task,
        }));
    }
}

/// Clears the account of a thread that has found nothing else to do.
pub(super) fn reset_budget() {
    ACCOUNT.set(None);
}

pub(super) fn note_yield(length: Duration, now: Instant) {
    let is_long = length > LONG_YIELD;
    if WAS_LAST_YIELD_LONG.replace(is_long) && is_long {
        BUSY_UNTIL.set(Some(now + BUSY_PERIOD));
    }
}

/// Whether this thread's time is better spent on other tasks than in the driver, and a future that
/// yields would learn of its operation's end later than from the reactor.
#[inline]
pub(super) fn is_busy(now: Instant) -> bool {
    BUSY_UNTIL.get().is_some_and(|until| now < until)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two calls on a thread that has no time to recover from the ones before.
    async fn two_calls() -> [bool; 2] {
        [(); 2].map(|()| {
            let (debt, as_of) = (ALLOWANCE, Instant::now() + Duration::from_secs(3600));
            ACCOUNT.set(ACCOUNT.get().map(|old| Account { debt, as_of, ..old }));
            Pace::begin().may_submit()
        })
    }

    #[tokio::test]
    async fn a_spent_allowance_lets_only_each_tasks_first_call_through() {
        for _ in 0..3 {
            assert_eq!(tokio::spawn(two_calls()).await.unwrap(), [true, false]);
        }
    }

    #[test]
    fn it_takes_two_long_yields_in_a_row_to_make_a_thread_busy_for_a_while() {
        let (now, long) = (Instant::now(), LONG_YIELD * 2);
        for length in [long, LONG_YIELD, long] {
            note_yield(length, now);
            assert!(!is_busy(now));
        }
        note_yield(long, now);
        assert!(is_busy(now) && !is_busy(now + BUSY_PERIOD));
    }
}
