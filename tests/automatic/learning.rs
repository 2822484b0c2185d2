//! Which runs get a graph, and which lose it.

use std::time::Duration;

use async_hip::{Kernel, Out, Stream};

use crate::rig::{Counts, Mix, PLENTY, Rig, run};
use crate::words::{Words, mix, one_thread};

const LONG: Duration = Duration::from_millis(4);

#[test]
fn a_run_gets_no_graph_before_eight_executions_were_short() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut words = Words::new(&stream, 8).await;
        let before = gpu.counts();
        for value in 0..8 {
            words.request(gpu, &stream, &[0, 1, 2], value).await;
        }
        assert_eq!(gpu.counts() - before, only_misses(8));
        gpu.until_hit(async |value| words.request(gpu, &stream, &[0, 1, 2], value).await)
            .await;
        assert!(gpu.counts().builds > before.builds && gpu.metrics().graphs > 0);
    });
}

fn only_misses(misses: u32) -> Counts {
    Counts {
        misses: misses.into(),
        ..Counts::default()
    }
}

#[test]
fn runs_that_never_repeat_get_no_graph() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut words = Words::new(&stream, 8).await;
        let before = gpu.counts();
        for run in 0..200 {
            let kernels = [run % 10, run / 10 % 10, run / 100];
            words.request(gpu, &stream, &kernels, 1).await;
        }
        assert_eq!(gpu.counts() - before, only_misses(200));
    });
}

#[test]
fn variants_in_turn_all_hit_and_the_builds_settle() {
    // Another end, another order, and a part of the first.
    let variants: [&[usize]; 4] = [&[0, 1, 2], &[0, 1, 3], &[1, 0, 2], &[0, 1]];
    for count in [2, 4] {
        run(async |gpu| {
            let stream = gpu.stream();
            let mut words = Words::new(&stream, 8).await;
            let before = gpu.counts();
            for _ in 0..50 {
                let in_turn = async |value| {
                    for kernels in &variants[..count] {
                        words.request(gpu, &stream, kernels, value).await;
                    }
                };
                let all_hit = |last: Counts, _| last.hits == count as u64;
                gpu.until(all_hit, in_turn).await;
            }
            // A run gets a second graph if it comes again before the first is free.
            let builds = (gpu.counts() - before).builds as usize;
            assert!((count..=2 * count).contains(&builds), "{builds} builds");
        });
    }
}

struct Slow<'a> {
    gpu: &'a Rig,
    kernel: Kernel<(Out<[u32]>, u32, i64)>,
    stream: Stream,
    words: Words,
}

impl<'a> Slow<'a> {
    async fn new(gpu: &'a Rig) -> Self {
        // SAFETY: it stays within its slice.
        let kernel = unsafe { gpu.module.kernel("mix_slowly") }.unwrap();
        let stream = gpu.stream();
        let words = Words::new(&stream, 8).await;
        let mut slow = Self {
            gpu,
            kernel,
            stream,
            words,
        };
        // The kernel's first launch joins no run.
        slow.request(1, Duration::ZERO).await;
        slow
    }

    async fn request(&mut self, value: u32, time: Duration) {
        let Self { gpu, stream, .. } = self;
        let check = gpu.gates.at_once(stream, || {
            self.words.mix_each(gpu, stream, &[0], value);
            let arguments = (&mut *self.words.buffer, value, time.as_nanos() as i64);
            drop(stream.launch(&self.kernel, one_thread(), arguments));
            mix(&mut self.words.expected, value);
            self.words.check(stream)
        });
        check.await;
    }
}

#[test]
fn a_run_that_was_always_long_is_never_grouped() {
    run(async |gpu| {
        let mut slow = Slow::new(gpu).await;
        let before = gpu.counts();
        for value in 0..PLENTY {
            slow.request(value, LONG).await;
        }
        assert_eq!(gpu.counts() - before, only_misses(PLENTY));
    });
}

#[test]
fn a_run_that_is_long_one_time_in_eight_is_never_grouped() {
    run(async |gpu| {
        let mut slow = Slow::new(gpu).await;
        let before = gpu.counts();
        for value in 0..PLENTY {
            slow.request(value, LONG * u32::from(value % 8 == 0)).await;
        }
        assert_eq!(gpu.counts() - before, only_misses(PLENTY));
    });
}

#[test]
fn a_run_that_turns_long_is_grouped_again_after_eight_short_executions() {
    run(async |gpu| {
        let mut slow = Slow::new(gpu).await;
        for _ in 0..2 {
            gpu.until_hit(async |value| slow.request(value, Duration::ZERO).await)
                .await;
            slow.request(1, LONG).await;
            let before = gpu.counts();
            for time in [[LONG; 8], [Duration::ZERO; 8]].concat() {
                slow.request(2, time).await;
            }
            let counts = gpu.counts() - before;
            assert_eq!((counts.misses, counts.builds), (16, 0));
        }
        gpu.until_hit(async |value| slow.request(value, Duration::ZERO).await)
            .await;
    });
}

/// The new module's kernel has the old one's name, and may well get its addresses.
#[test]
fn a_module_can_be_unloaded_under_its_run_and_another_loaded() {
    const SOURCES: [&str; 2] = [
        "__global__ void step(unsigned* x, size_t len, unsigned value) {
            if (len > 0) atomicAdd(x, value);
        }",
        "__global__ void step(unsigned* x, size_t len, unsigned value) {
            if (len > 0) atomicAdd(x, 3 * value);
        }",
    ];
    run(async |gpu| {
        let stream = &gpu.stream();
        let mut words = Words::new(stream, 1).await;
        for (source, factor) in SOURCES.into_iter().zip([1, 3]).cycle().take(4) {
            let module = gpu.module(source).await;
            // SAFETY: it adds to the first element, if there is one.
            let step: Mix = unsafe { module.kernel("step") }.unwrap();
            let mut queue = |value: u32| {
                // On NVIDIA, the misses of so long a run use graphs that outlive the module.
                for _ in 0..5 {
                    drop(stream.launch(&step, one_thread(), (&mut words.buffer, value)));
                    words.expected[0] = words.expected[0].wrapping_add(factor * value);
                    words.mix_each(gpu, stream, &[0], value);
                }
                words.check(stream)
            };
            gpu.until_hit(async |value| gpu.gates.at_once(stream, || queue(value)).await)
                .await;

            let gate = gpu.gates.hold(stream);
            let check = queue(5);
            drop(step);
            let unload = module.unload();
            tokio::time::sleep(Duration::from_millis(5)).await;
            assert!(!unload.is_finished());
            gate.open();
            check.await;
            unload.await.unwrap();
        }
    });
}
