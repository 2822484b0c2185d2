//! Reuses heap allocations that one thread makes and another is done with, at a high rate.
//!
//! glibc returns memory to the arena of the thread that allocated it, often under that arena's lock,
//! and the two threads then spend their time waiting for each other. So each thread collects spare
//! values in a *magazine*, and only full magazines pass between threads, through a *depot*.

use std::cell::RefCell;
use std::mem::replace;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::LocalKey;

use parking_lot::Mutex;

const MAGAZINE_CAPACITY: usize = 64;

/// Declares a [`Recycler`] of one type, whose depot takes at most this many magazines.
macro_rules! recycler {
    ($(#[$doc:meta])* $name:ident: $value:ty, magazines: $most:expr) => {
        $(#[$doc])*
        const $name: $crate::sys::Recycler<$value> = {
            thread_local! {
                static OWN: std::cell::RefCell<Vec<$value>> =
                    const { std::cell::RefCell::new(Vec::new()) };
            }
            static DEPOT: $crate::sys::Depot<$value> = $crate::sys::Depot::new($most);
            $crate::sys::Recycler::new(&OWN, &DEPOT)
        };
    };
}
pub(crate) use recycler;

/// A bounded stock of spare values. They must hold nothing but their own memory.
pub(crate) struct Recycler<T: 'static> {
    own: &'static LocalKey<RefCell<Vec<T>>>,
    depot: &'static Depot<T>,
}

impl<T> Recycler<T> {
    pub(crate) const fn new(
        own: &'static LocalKey<RefCell<Vec<T>>>,
        depot: &'static Depot<T>,
    ) -> Self {
        Self { own, depot }
    }

    #[inline(always)]
    pub(crate) fn take(&self) -> Option<T> {
        let spare = self.own.try_with(|own| {
            let own = &mut *own.borrow_mut();
            if own.is_empty() {
                self.depot.refill(own);
            }
            own.pop()
        });
        spare.ok().flatten()
    }

    /// Drops `spare` instead if there is no room, or if the thread is ending.
    #[inline(always)]
    pub(crate) fn give(&self, spare: T) {
        _ = self.own.try_with(|own| {
            let own = &mut *own.borrow_mut();
            if own.len() < MAGAZINE_CAPACITY || self.depot.accept(own) {
                own.push(spare);
            }
        });
    }
}

pub(crate) struct Depot<T> {
    /// Nobody waits for this lock, which may be held for good in a forked process.
    magazines: Mutex<Vec<Vec<T>>>,
    /// Keeps threads off the lock while the depot is empty or full.
    len: AtomicUsize,
    capacity: usize,
}

impl<T> Depot<T> {
    pub(crate) const fn new(capacity: usize) -> Self {
        Self {
            magazines: Mutex::new(Vec::new()),
            len: AtomicUsize::new(0),
            capacity,
        }
    }

    #[cold]
    fn refill(&self, empty: &mut Vec<T>) {
        if self.len.load(Relaxed) > 0
            && let Some(mut magazines) = self.magazines.try_lock()
            && let Some(full) = magazines.pop()
        {
            self.len.store(magazines.len(), Relaxed);
            drop(magazines);
            *empty = full;
        }
    }

    /// Returns whether it has exchanged `full` for an empty one.
    #[cold]
    fn accept(&self, full: &mut Vec<T>) -> bool {
        if self.len.load(Relaxed) >= self.capacity {
            return false;
        }
        let empty = Vec::with_capacity(MAGAZINE_CAPACITY);
        let locked = self.magazines.try_lock();
        let Some(mut magazines) = locked.filter(|all| all.len() < self.capacity) else {
            return false;
        };
        magazines.push(replace(full, empty));
        self.len.store(magazines.len(), Relaxed);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::MAGAZINE_CAPACITY;

    #[test]
    fn only_full_magazines_reach_another_thread_and_no_more_than_fit() {
        recycler!(NUMBERS: usize, magazines: 2);
        let give = || (0..5 * MAGAZINE_CAPACITY).for_each(|number| NUMBERS.give(number));
        std::thread::spawn(give).join().unwrap();

        let mut taken = Vec::from_iter(std::iter::from_fn(|| NUMBERS.take()));
        taken.sort_unstable();
        assert_eq!(taken, Vec::from_iter(0..2 * MAGAZINE_CAPACITY));
    }
}
