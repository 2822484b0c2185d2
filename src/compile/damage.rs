//! For the tests of everything that reads module files: damages files, and measures the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// Signed, since a thread may free what another has allocated.
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

fn count(change: isize) {
    HELD.set(HELD.get().saturating_add(change));
    PEAK.set(PEAK.get().max(HELD.get()));
}

// SAFETY: the system's allocator does all the work, and counting neither allocates nor panics.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Fails if `work` ever holds more than `limit` bytes of the heap on this thread.
#[track_caller]
pub(crate) fn within_heap<T>(limit: usize, work: impl FnOnce() -> T) -> T {
    let before = HELD.get();
    PEAK.set(before);
    let result = work();
    let peak = (PEAK.get() - before).cast_unsigned();
    assert!(peak <= limit, "{peak} bytes were held, and {limit} allowed");
    result
}

/// Copies of `file` with a few faults each. They are the same in every run.
pub(crate) fn damaged_copies(file: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(move || {
        let mut copy = file.to_vec();
        for _ in 0..random.usize(1..=4) {
            damage(&mut copy, &mut random);
        }
        copy
    })
}

fn damage(file: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let len = file.len();
    // Tables are near the two ends, and extreme numbers are the likeliest to overflow.
    let reach = [128, 4096][random.usize(..2)];
    let depth = random.usize(..len.min(reach));
    let start = [depth, len - 1 - depth, random.usize(..len)][random.usize(..3)];
    let width = (1 << random.usize(..4)).min(len - start);
    match random.u8(..8) {
        0..3 => file[start..][..width].fill([0, 0xff, random.u8(..)][random.usize(..3)]),
        3 | 4 => file[start] ^= 1 << random.u8(..8),
        5 | 6 => {
            // A length or a count of any magnitude, where a field of that width could lie.
            let number = random.u64(..) >> random.u32(..64);
            file[start - start % width..][..width].copy_from_slice(&number.to_le_bytes()[..width]);
        }
        _ if random.bool() => file.insert(start, random.u8(..)),
        _ => file.copy_within(start..start + width, random.usize(..=len - width)),
    }
}

#[test]
#[should_panic = "1001 bytes were held"]
fn memory_that_is_freed_again_still_counts() {
    within_heap(1000, || drop(std::hint::black_box(vec![0_u8; 1001])));
}
