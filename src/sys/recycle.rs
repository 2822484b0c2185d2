//! Boxes and vectors that one thread makes and another unpacks, at a high rate.
//!
//! glibc frees memory under the lock of the thread that allocated it, and the two then spend most
//! of their time waking each other. So emptied boxes travel back in crates instead.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ptr::NonNull;

use parking_lot::Mutex;

const WORD: usize = size_of::<usize>();
/// Boxes of up to this many words are kept, apart by size.
const SIZES: usize = 96;
const BOXES_PER_CRATE: usize = 64;
/// For each size. It covers what one stream's batches have in flight.
const MOST_CRATES: usize = 48;

static DEPOT: [Mutex<Vec<Crate>>; SIZES] = [const { Mutex::new(Vec::new()) }; SIZES];

thread_local! {
    static AT_HAND: RefCell<[Crate; SIZES]> = const { RefCell::new([const { Crate::EMPTY }; SIZES]) };
}

/// Memory from the global allocator, each piece with `layout`.
struct Crate {
    boxes: Vec<NonNull<u8>>,
    layout: Layout,
}

// SAFETY: it owns the memory, in which there is nothing.
unsafe impl Send for Crate {}

impl Crate {
    const EMPTY: Self = Self {
        boxes: Vec::new(),
        layout: Layout::new::<()>(),
    };
}

impl Drop for Crate {
    fn drop(&mut self) {
        for memory in &self.boxes {
            // SAFETY: the crate owns the memory, which was allocated with this layout.
            unsafe { alloc::dealloc(memory.as_ptr(), self.layout) };
        }
    }
}

/// Calls `work` with this thread's crate and the depot for `T`'s layout, if there are any.
#[inline]
fn with_crate<T, R>(work: impl FnOnce(&mut Crate, &Mutex<Vec<Crate>>) -> Option<R>) -> Option<R> {
    let words = size_of::<T>() / WORD;
    if align_of::<T>() != WORD || !(1..SIZES).contains(&words) {
        return None;
    }
    let with_own =
        |crates: &RefCell<[Crate; SIZES]>| work(&mut crates.borrow_mut()[words], &DEPOT[words]);
    AT_HAND.try_with(with_own).ok()?
}

/// Like `Box::new`.
#[inline]
pub(crate) fn rebox<T>(value: T) -> Box<T> {
    let memory = with_crate::<T, _>(|own, depot| {
        // Nobody waits for the depot, which a fork may have left locked.
        if own.boxes.is_empty() {
            *own = depot.try_lock()?.pop()?;
        }
        let memory = own.boxes.pop();
        if let Some(next) = own.boxes.last() {
            super::prefetch(next.as_ptr(), size_of::<T>());
        }
        memory
    });
    match memory.map(NonNull::cast::<T>) {
        // SAFETY: the memory is ours alone, and came from a box with `T`'s size and alignment.
        Some(memory) => unsafe {
            memory.write(value);
            Box::from_raw(memory.as_ptr())
        },
        None => Box::new(value),
    }
}

/// Like `*boxed`, but keeps the box for [`rebox`].
#[inline]
pub(crate) fn unbox<T>(boxed: Box<T>) -> T {
    let mut boxed = Some(boxed);
    let value = with_crate::<T, _>(|own, depot| {
        if own.boxes.len() == BOXES_PER_CRATE {
            let mut depot = depot.try_lock().filter(|depot| depot.len() < MOST_CRATES)?;
            depot.push(std::mem::replace(own, Crate::EMPTY));
        }
        let memory = NonNull::from(Box::leak(boxed.take()?));
        own.layout = Layout::new::<T>();
        own.boxes.reserve_exact(BOXES_PER_CRATE - own.boxes.len());
        own.boxes.push(memory.cast());
        // SAFETY: the value is read once, and the memory counts as empty from here on.
        Some(unsafe { memory.read() })
    });
    value.unwrap_or_else(|| *boxed.expect("the box was not taken"))
}

/// Emptied vectors of a moderate size.
pub(crate) struct SpareVectors<T>(Mutex<Vec<Vec<T>>>);

impl<T> SpareVectors<T> {
    const MOST: usize = 16;
    const MOST_BYTES: usize = 128 << 10;

    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub(crate) fn take(&self) -> Vec<T> {
        let spare = self.0.try_lock().and_then(|mut spares| spares.pop());
        spare.unwrap_or_default()
    }

    #[inline]
    pub(crate) fn give(&self, mut vector: Vec<T>) {
        if !(1..=Self::MOST_BYTES).contains(&(vector.capacity() * size_of::<T>())) {
            return;
        }
        vector.clear();
        if let Some(mut spares) = self.0.try_lock().filter(|spares| spares.len() < Self::MOST) {
            spares.push(vector);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use super::*;

    #[test]
    fn boxes_come_back_from_another_thread_and_values_are_dropped_once() {
        // No other type has this size.
        type Value = (Arc<()>, [usize; SIZES - 2]);
        let counter = Arc::new(());
        let make = |count: usize| {
            Vec::from_iter((0..count).map(|n| rebox::<Value>((counter.clone(), [n; _]))))
        };
        let addresses = |boxes: &[Box<Value>]| {
            BTreeSet::from_iter(boxes.iter().map(|boxed| (&raw const **boxed).addr()))
        };
        let first = make(3 * BOXES_PER_CRATE);
        let known = addresses(&first);
        let unpack = || {
            first
                .into_iter()
                .map(|boxed| unbox(boxed).1[0])
                .eq(0..3 * BOXES_PER_CRATE)
        };
        assert!(std::thread::spawn(unpack).join().unwrap());
        assert_eq!(Arc::strong_count(&counter), 1);

        let second = make(2 * BOXES_PER_CRATE);
        assert!(addresses(&second).is_subset(&known));
        assert!(DEPOT[SIZES - 1].lock().is_empty());
    }
}
