//! Launches whose arguments and shapes change while their graph stays.
//!
//! On NVIDIA the device sets a node's arguments and grid, and the driver its block and shared
//! memory. A change through one must not bring back what the other had before.

use async_hip::{Kernel, Out, Shape, Stream};
use fastrand::Rng;

use crate::rig::{Mix, Rig, run, settings};
use crate::support::runner::{block_on, in_time};
use crate::support::{self, child};
use crate::words::{Words, mix, one_thread};

/// More than any launch here has threads.
const LEN: usize = 1024;

type MixShape = Kernel<(Out<[u32]>, u32, u32)>;

#[derive(Clone, Copy)]
struct Launch {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    start: usize,
    len: usize,
    value: u32,
}

const PLAIN: Launch = Launch {
    grid: [2, 1, 1],
    block: [8, 1, 1],
    shared_bytes: 0,
    start: 0,
    len: 300,
    value: 1,
};

impl Launch {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn queue(self, kernel: &MixShape, stream: &Stream, words: &mut Words) {
        let shape = Shape::new(self.grid, self.block).with_shared_bytes(self.shared_bytes as usize);
        let range = self.start..self.start + self.len;
        let mut part = words.buffer.slice_mut(range.clone()).unwrap();
        let arguments = (&mut *part, self.value, self.shared_bytes);
        stream.launch(kernel, shape, arguments).detach().unwrap();

        let sizes = [self.grid, self.block].concat();
        let reached = self.len.min(sizes.iter().product::<u32>() as usize);
        for fact in [&[self.value][..], &sizes, &[self.shared_bytes]].concat() {
            mix(&mut words.expected[range.clone()][..reached], fact);
        }
    }
}

/// Sends each request as the same graph.
fn assert_each_hits(requests: impl IntoIterator<Item = [Launch; 3]>) {
    run(async |gpu| {
        // SAFETY: it checks its index, and `queue` tells it how much shared memory it has.
        let kernel: MixShape = unsafe { gpu.module.kernel("mix_shape") }.unwrap();
        let stream = &gpu.stream();
        let mut words = Words::new(stream, LEN).await;
        for request in requests {
            gpu.until_hit(async |_| {
                let check = gpu.gates.at_once(stream, || {
                    for launch in request {
                        launch.queue(&kernel, stream, &mut words);
                    }
                    words.check(stream)
                });
                check.await;
            })
            .await;
        }
    });
}

/// The middle launch takes each change, and goes back after each.
fn assert_there_and_back(changes: &[fn(&mut Launch)]) {
    let changed = changes.iter().flat_map(|&it| [PLAIN, PLAIN.with(it)]);
    assert_each_hits(changed.chain([PLAIN]).map(|it| [PLAIN, it, PLAIN]));
}

#[test]
fn lengths_and_addresses_change_and_change_back() {
    assert_there_and_back(&[
        |it| it.len = 3,
        |it| it.len = 0,
        |it| it.start = 501,
        |it| it.value = 2,
    ]);
}

#[test]
fn grids_change_in_each_dimension_and_change_back() {
    assert_there_and_back(&[
        |it| it.grid = [5, 1, 1],
        |it| it.grid = [1, 1, 1],
        |it| it.grid = [2, 3, 1],
        |it| it.grid = [2, 1, 3],
        |it| it.grid = [1, 2, 1],
    ]);
}

#[test]
fn blocks_and_shared_memory_change_and_change_back() {
    assert_there_and_back(&[
        |it| it.block = [64, 1, 1],
        |it| it.block = [1, 1, 1],
        |it| it.block = [2, 2, 2],
        |it| it.shared_bytes = 4,
        |it| it.shared_bytes = 20_000,
    ]);
}

#[test]
fn shared_memory_may_grow_past_48_kib() {
    assert_there_and_back(&[
        |it| it.shared_bytes = 48 << 10,
        |it| it.shared_bytes = (48 << 10) + 4,
        |it| it.shared_bytes = 64 << 10,
    ]);
}

#[test]
fn a_graph_may_begin_with_more_than_48_kib_of_shared_memory() {
    let sizes = [60 << 10, 0, 64 << 10, 60 << 10];
    assert_each_hits(sizes.map(|bytes| [PLAIN.with(|it| it.shared_bytes = bytes); 3]));
}

#[test]
fn a_new_block_brings_back_no_old_address_or_grid() {
    let moved = PLAIN.with(|it| (it.start, it.grid) = (400, [3, 1, 1]));
    let widened = moved.with(|it| it.block = [16, 1, 1]);
    let moved_back = widened.with(|it| (it.start, it.grid) = (PLAIN.start, PLAIN.grid));
    let steps = [
        PLAIN, moved, widened, widened, moved_back, PLAIN, widened, moved, PLAIN,
    ];
    assert_each_hits(steps.map(|it| [it, PLAIN, moved.with(|last| last.value = it.grid[0])]));
}

#[test]
fn random_changes_of_every_kind_accumulate() {
    let (mut random, mut request) = (Rng::with_seed(17), [PLAIN; 3]);
    assert_each_hits((0..150).map(|_| {
        for _ in 0..random.usize(..4) {
            let launch = &mut request[random.usize(..3)];
            match random.u8(..6) {
                0 => launch.grid[random.usize(..3)] = random.u32(1..3),
                1 => launch.block[random.usize(..3)] = random.u32(1..3),
                2 => launch.shared_bytes = 1024 * random.u32(..3),
                3 => launch.start = random.usize(..LEN / 2),
                4 => launch.len = random.usize(..LEN / 2),
                _ => launch.value = random.u32(..),
            }
        }
        request
    }));
}

/// On NVIDIA they go through graphs that take any kernels, eight launches at a time.
#[test]
fn runs_that_never_repeat_keep_their_own_kernels_arguments_and_shapes() {
    run(async |gpu| {
        // SAFETY: as in `assert_each_hits`.
        let shaped: MixShape = unsafe { gpu.module.kernel("mix_shape") }.unwrap();
        let (stream, mut random) = (&gpu.stream(), Rng::with_seed(17));
        let mut words = Words::new(stream, LEN).await;
        for _ in 0..200 {
            let check = gpu.gates.at_once(stream, || {
                for _ in 0..random.usize(8..40) {
                    let launch = Launch {
                        grid: [(); 3].map(|()| random.u32(1..3)),
                        block: [(); 3].map(|()| random.u32(1..3)),
                        shared_bytes: [0, 1024, 60 << 10][random.usize(..3)],
                        start: random.usize(..LEN / 2),
                        len: random.usize(..LEN / 2),
                        value: random.u32(..1 << 30),
                    };
                    match random.usize(..8) {
                        0..3 => launch.queue(&shaped, stream, &mut words),
                        kernel => words.mix_each(gpu, stream, &[kernel], launch.value),
                    }
                }
                words.check(stream)
            });
            check.await;
        }
    });
}

#[test]
fn a_kernel_without_arguments_takes_new_shapes() {
    run(async |gpu| {
        // SAFETY: it only adds to its module's variable.
        let count: Kernel<()> = unsafe { gpu.module.kernel("count_threads") }.unwrap();
        let (seen, stream) = (gpu.module.global("threads_seen").unwrap(), &gpu.stream());
        let mut expected = 0_u32;
        for (grid, block) in [(1, 1), (3, 1), (3, 4), (1, 4), (1, 1)] {
            gpu.until_hit(async |_| {
                let download = gpu.gates.at_once(stream, || {
                    for shape in [Shape::new(grid, block), one_thread()] {
                        stream.launch(&count, shape, ()).detach().unwrap();
                    }
                    stream.download::<u32>(&seen)
                });
                expected += grid * block + 1;
                assert_eq!(download.await.unwrap(), [expected]);
            })
            .await;
        }
    });
}

/// On NVIDIA, the device's table of arguments has room for two of these launches.
#[test]
fn every_word_of_a_large_argument_is_set_anew() {
    run(async |gpu| {
        // SAFETY: it stays within its slice and its array.
        let bulky: Kernel<(Out<[u32]>, [u32; 1000])> =
            unsafe { gpu.module.kernel("mix_bulky") }.unwrap();
        let stream = &gpu.stream();
        let mut words = Words::new(stream, 1000).await;
        for launches in [1, 1, 2, 2, 3, 3, 3] {
            gpu.until_hit(async |value| {
                let mut random = Rng::with_seed(value.into());
                let check = gpu.gates.at_once(stream, || {
                    for _ in 0..launches {
                        let values = std::array::from_fn(|_| random.u32(..));
                        let arguments = (&mut *words.buffer, values);
                        drop(stream.launch(&bulky, Shape::new(1, 64), arguments));
                        let pairs = words.expected.chunks_mut(1).zip(values);
                        pairs.for_each(|(word, value)| mix(word, value));
                    }
                    words.check(stream)
                });
                check.await;
            })
            .await;
        }
    });
}

async fn print_in_graphs(gpu: &Rig) {
    // SAFETY: it stays within its slice.
    let aloud: Mix = unsafe { gpu.module.kernel("mix_aloud") }.unwrap();
    let stream = &gpu.stream();
    let mut words = Words::new(stream, 1).await;
    let request = async |value| {
        let check = gpu.gates.at_once(stream, || {
            words.mix_each(gpu, stream, &[0; 7], value);
            for value in [value, value + 1] {
                drop(stream.launch(&aloud, one_thread(), (&mut words.buffer, value)));
                mix(&mut words.expected, value);
            }
            words.check(stream)
        });
        check.await;
        // SAFETY: null names every stream. Kernels print through C's buffer, not Rust's.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        println!("host {value}");
    };
    gpu.until(|_, all| all.hits >= 5, request).await;
}

#[test]
fn a_run_has_printed_when_its_last_future_resolves() {
    let print = async {
        let gpu = Rig::new(support::device_with(settings()).await).await;
        in_time(print_in_graphs(&gpu)).await;
    };
    if let Some(output) = block_on(child::output_of(print)) {
        let values = output.lines().filter_map(|line| line.strip_prefix("host "));
        let lines = |n: u32| format!("kernel {n}\nkernel {}\nhost {n}\n", n + 1);
        let expected = String::from_iter(values.map(|value| lines(value.parse().unwrap())));
        let is_right = !expected.is_empty() && output.contains(&expected);
        assert!(is_right, "{}", output.replace('\n', "; "));
    }
}
