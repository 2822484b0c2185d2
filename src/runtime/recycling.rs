//! Reuses the boxes of operations, which one thread fills and another empties at a high rate.
//!
//! glibc frees memory under the lock of the thread that allocated it, and the two then spend most
//! of their time waking each other. That nearly halves the rate of batched launches. So each thread
//! collects empty boxes in a *magazine*, and only full magazines pass between threads.

use std::cell::RefCell;
use std::mem::{MaybeUninit, replace};

use parking_lot::Mutex;

use super::operation::Operation;

const MAGAZINE: usize = 64;
/// It covers what one stream's batches have in flight.
const MOST_MAGAZINES: usize = 48;

type Magazine = Vec<Box<MaybeUninit<Operation>>>;

/// Nobody waits for its lock, which may be held for good in a forked process.
static DEPOT: Mutex<Vec<Magazine>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: RefCell<Magazine> = const { RefCell::new(Vec::new()) };
}

impl Operation {
    #[inline]
    pub(super) fn boxed(self) -> Box<Self> {
        let spare = OWN.try_with(|own| {
            let own = &mut *own.borrow_mut();
            if own.is_empty() {
                *own = DEPOT.try_lock()?.pop()?;
            }
            own.pop()
        });
        Box::write(spare.ok().flatten().unwrap_or_else(Box::new_uninit), self)
    }

    /// Like `*self`, but keeps the box for [`boxed`](Self::boxed).
    #[inline]
    pub(super) fn unbox(self: Box<Self>) -> Self {
        // SAFETY: the layout is the same. The value is read once, and the box then counts as empty.
        let (operation, empty) = unsafe {
            let raw = Box::into_raw(self);
            (raw.read(), Box::from_raw(raw.cast::<MaybeUninit<Self>>()))
        };
        // A thread that is ending frees the box instead.
        _ = OWN.try_with(|own| {
            let own = &mut *own.borrow_mut();
            if own.len() == MAGAZINE {
                let Some(mut depot) = DEPOT.try_lock().filter(|it| it.len() < MOST_MAGAZINES)
                else {
                    return;
                };
                depot.push(replace(own, Vec::with_capacity(MAGAZINE)));
            }
            own.push(empty);
        });
        operation
    }
}
