//! However many different runs come, the graphs and the memory that remembers runs stay bounded.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use async_hip::Stream;

use crate::rig::{KERNELS, Rig, fresh_value, run};
use crate::support::child::isolated;
use crate::words::Words;

static HEAP_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Sends each of `runs`, whose digits name its three kernels, with a value of its own.
async fn send(gpu: &Rig, stream: &Stream, words: &mut Words, runs: impl Iterator<Item = usize>) {
    let gate = gpu.gates.hold(stream);
    for run in runs {
        let kernels = [0, 1, 2].map(|at| run / KERNELS.pow(at) % KERNELS);
        words.mix_each(gpu, stream, &kernels, fresh_value());
        gate.end_run(stream);
    }
    let check = words.check(stream);
    gate.open();
    check.await;
}

/// The second time that a run comes, the device makes a record of it.
async fn send_twice(gpu: &Rig, stream: &Stream, words: &mut Words, runs: Range<usize>) {
    for first in runs.step_by(50) {
        let runs = (first..first + 50).flat_map(|run| [run; 2]);
        send(gpu, stream, words, runs).await;
    }
}

#[test]
fn ten_thousand_different_runs_leave_the_heap_flat_and_a_new_one_still_hits() {
    isolated(|| {
        run(async |gpu| {
            let stream = &gpu.stream();
            let mut words = Words::new(stream, 1).await;
            send_twice(gpu, stream, &mut words, 0..2000).await;
            let before = HEAP_BYTES.load(Relaxed);
            send_twice(gpu, stream, &mut words, 2000..10_000).await;
            // Records of all those runs would take over 1 MiB.
            let growth = HEAP_BYTES.load(Relaxed) - before;
            assert!(growth < 512 << 10, "the heap grew by {growth} bytes");
            let counts = gpu.counts();
            assert_eq!((counts.misses, counts.builds), (20_000, 0));
            gpu.until_hit(async |value| words.request(gpu, stream, &[0, 1], value).await)
                .await;
        });
    });
}

#[test]
fn more_runs_than_there_is_room_for_take_over_the_graphs_of_old_ones() {
    const MOST_GRAPHS: u64 = 512;
    isolated(|| {
        run(async |gpu| {
            let stream = &gpu.stream();
            let mut words = Words::new(stream, 1).await;
            // A run that follows itself closely gets many graphs.
            for run in 0.. {
                let burst = async |_| {
                    send(gpu, stream, &mut words, [run; 32].into_iter()).await;
                    assert!(gpu.metrics().graphs <= MOST_GRAPHS);
                };
                gpu.until(|_, all| all.builds > 0, burst).await;
                if gpu.counts().builds > MOST_GRAPHS + 20 {
                    break;
                }
            }
            assert_eq!(gpu.metrics().graphs, MOST_GRAPHS);
        });
    });
}
