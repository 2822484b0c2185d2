//! Limits how long a caller's thread stays in the driver, so that a burst of launches does not
//! hold up the executor's other tasks.

use std::cell::Cell;
use std::time::{Duration, Instant};

const ALLOWANCE: Duration = Duration::from_micros(100);

#[derive(Clone, Copy)]
struct Account {
    /// Time spent submitting, less the time since spent on other things.
    debt: Duration,
    settled_at: Option<Instant>,
}

const SETTLED: Account = Account {
    debt: Duration::ZERO,
    settled_at: None,
};

thread_local! {
    static ACCOUNT: Cell<Account> = const { Cell::new(SETTLED) };
}

fn debt_at(now: Instant) -> Duration {
    let account = ACCOUNT.get();
    let rest = account.settled_at.map_or(Duration::ZERO, |then| now - then);
    account.debt.saturating_sub(rest)
}

/// Whether this thread may call the driver itself.
pub(crate) fn may_submit_here(now: Instant) -> bool {
    debt_at(now) < ALLOWANCE
}

/// Charges this thread for a call that began at `start` and ends now.
pub(crate) fn note_submission(start: Instant) {
    let now = Instant::now();
    ACCOUNT.set(Account {
        debt: (debt_at(start) + (now - start)).min(ALLOWANCE * 2),
        settled_at: Some(now),
    });
}

/// Clears the account of a thread that has yielded and found nothing else to do.
pub(super) fn forgive() {
    ACCOUNT.set(SETTLED);
}
