//! Limits how long a caller's thread stays in the driver, so that a burst of launches does not
//! hold up the executor's other tasks.

use std::cell::Cell;
use std::time::{Duration, Instant};

const ALLOWANCE: Duration = Duration::from_micros(100);

#[derive(Clone, Copy)]
struct Account {
    /// Time spent submitting, less the time since spent on other things.
    debt: Duration,
    as_of: Instant,
}

thread_local! {
    /// Absent while the thread has nothing else to do.
    static ACCOUNT: Cell<Option<Account>> = const { Cell::new(None) };
}

/// One call that queues work. It is charged to its thread when it is dropped.
pub(crate) struct Pace(Option<Account>);

impl Pace {
    /// An idle thread's call is free, which keeps the clock off the path of a lone launch.
    #[inline]
    pub(crate) fn begin() -> Self {
        Self(ACCOUNT.get().map(|account| {
            let now = Instant::now();
            Account {
                debt: account.debt.saturating_sub(now - account.as_of),
                as_of: now,
            }
        }))
    }

    /// When the call began, if the clock was read.
    pub(crate) fn began_at(&self) -> Option<Instant> {
        self.0.map(|account| account.as_of)
    }

    /// Whether this call may enter the driver itself.
    pub(crate) fn may_submit(&self) -> bool {
        self.0.is_none_or(|account| account.debt < ALLOWANCE)
    }
}

impl Drop for Pace {
    fn drop(&mut self) {
        let now = Instant::now();
        let debt = self.0.map_or(Duration::ZERO, |at_start| {
            at_start.debt + (now - at_start.as_of)
        });
        ACCOUNT.set(Some(Account {
            debt: debt.min(ALLOWANCE * 2),
            as_of: now,
        }));
    }
}

/// Clears the account of a thread that has found nothing else to do.
pub(super) fn forgive() {
    ACCOUNT.set(None);
}
