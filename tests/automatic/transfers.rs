//! Copies and fills inside a run, whose sizes and alignments change while its graph stays.

use async_hip::{Buffer, Stream};
use bytemuck::Pod;

use crate::assertions::{assert_same, noise};
use crate::rig::{Rig, run};
use crate::words::Words;

/// A source's offset, a target's offset and a length, in bytes. The widest unit that suits all
/// three goes through 16, 4, 2 and 1, and each of the three is once the only odd one.
const SPANS: [(usize, usize, usize); 14] = [
    (0, 0, 16),
    (16, 32, 4096 + 16),
    (4, 16, 64),
    (16, 4, 64),
    (16, 16, 1028),
    (2, 16, 64),
    (16, 2, 64),
    (16, 16, 1026),
    (1, 16, 64),
    (16, 1, 64),
    (16, 16, 1025),
    (3, 5, 1),
    (7, 9, 6001),
    (0, 0, 16),
];
const BYTES: usize = 8192;

/// Every byte outside a transfer is a canary.
struct Bytes {
    buffer: Buffer<u8>,
    expected: Vec<u8>,
}

impl Bytes {
    async fn new(stream: &Stream, len: usize, seed: u64) -> Self {
        let expected = noise(len, seed);
        let buffer = stream.upload(expected.clone()).await.unwrap();
        Self { buffer, expected }
    }

    async fn check(&self, stream: &Stream) {
        let found = stream.download(&self.buffer).await.unwrap();
        assert_same(&found, &self.expected);
    }
}

/// Has `queue` put operations between launches. All make one run only if those can join it.
async fn among_launches(gpu: &Rig, stream: &Stream, words: &mut Words, queue: impl FnOnce()) {
    let check = gpu.gates.at_once(stream, || {
        words.mix_each(gpu, stream, &[0, 1], 1);
        queue();
        words.mix_each(gpu, stream, &[2], 1);
        words.check(stream)
    });
    check.await;
}

#[test]
fn an_upload_and_a_copy_of_it_write_exactly_their_bytes() {
    run(async |gpu| {
        let stream = &gpu.stream();
        let mut words = Words::new(stream, 1).await;
        let mut first = Bytes::new(stream, BYTES, 1).await;
        let mut second = Bytes::new(stream, BYTES, 2).await;
        for (from, into, len) in SPANS {
            gpu.until_hit(async |value| {
                let bytes = noise(len, value.into());
                first.expected[from..][..len].copy_from_slice(&bytes);
                second.expected[into..][..len].copy_from_slice(&bytes);
                among_launches(gpu, stream, &mut words, || {
                    let mut source = first.buffer.slice_mut(from..from + len).unwrap();
                    let mut target = second.buffer.slice_mut(into..into + len).unwrap();
                    stream.upload_into(&mut source, bytes).detach().unwrap();
                    stream.copy(&mut target, &source).detach().unwrap();
                })
                .await;
                first.check(stream).await;
                second.check(stream).await;
            })
            .await;
        }
    });
}

#[test]
fn a_download_that_ends_a_run_has_exactly_its_bytes() {
    run(async |gpu| {
        let stream = &gpu.stream();
        let mut words = Words::new(stream, BYTES / 4).await;
        for (from, _, len) in SPANS {
            gpu.until_hit(async |value| {
                let download = gpu.gates.at_once(stream, || {
                    words.mix_each(gpu, stream, &[0], value);
                    let bytes = words.buffer.cast::<u8>().unwrap();
                    stream.download(&bytes.slice(from..from + len).unwrap())
                });
                let expected: &[u8] = bytemuck::cast_slice(&words.expected);
                assert_same(&download.await.unwrap(), &expected[from..][..len]);
            })
            .await;
        }
    });
}

#[test]
fn copies_of_pinned_memory_leave_its_other_bytes_alone() {
    run(async |gpu| {
        let stream = &gpu.stream();
        let mut words = Words::new(stream, 1).await;
        let mut middle = Bytes::new(stream, BYTES, 1).await;
        for (from, into, len) in SPANS {
            gpu.until_hit(async |value| {
                let [sent, mut expected] = [0, 1].map(|at| noise(BYTES, (value + at).into()));
                let mut source = gpu.pinned::<u8>(BYTES).await.unwrap();
                let mut before = gpu.pinned::<u8>(BYTES).await.unwrap();
                source.copy_from_slice(&sent);
                before.copy_from_slice(&expected);
                let mut source = source.split_off(from).unwrap();
                drop(source.split_off(len).unwrap());
                let mut target = before.split_off(into).unwrap();
                let after = target.split_off(len).unwrap();

                let download = gpu.gates.at_once(stream, || {
                    let mut part = middle.buffer.slice_mut(16..16 + len).unwrap();
                    stream.upload_into(&mut part, source).detach().unwrap();
                    words.mix_each(gpu, stream, &[0], value);
                    stream.download_into(&part, target)
                });
                let target = download.await.unwrap();
                expected[into..][..len].copy_from_slice(&sent[from..][..len]);
                assert_same(&[&before[..], &target[..], &after[..]].concat(), &expected);
                middle.expected[16..][..len].copy_from_slice(&sent[from..][..len]);
                middle.check(stream).await;
            })
            .await;
        }
        words.check(stream).await;
    });
}

/// `start` and `len` count elements.
fn fill<T: Pod>(stream: &Stream, bytes: &mut Bytes, (start, len): (usize, usize), value: T) {
    let all = bytes.buffer.cast_mut::<T>().unwrap();
    let mut part = all.slice_mut(start..start + len).unwrap();
    stream.fill(&mut part, value).detach().unwrap();
    let size = size_of::<T>();
    for element in bytes.expected[start * size..][..len * size].chunks_mut(size) {
        element.copy_from_slice(bytemuck::bytes_of(&value));
    }
}

#[test]
fn one_node_fills_with_values_of_one_two_and_four_bytes_in_turn() {
    run(async |gpu| {
        let stream = &gpu.stream();
        let mut words = Words::new(stream, 1).await;
        let mut bytes = Bytes::new(stream, BYTES, 1).await;
        let spans = [(0, 16), (1, 1), (16, 1040), (2, 6), (4, 12), (3, 1001)];
        for (span, size) in spans.into_iter().flat_map(|it| [1, 2, 4].map(|n| (it, n))) {
            gpu.until_hit(async |value| {
                let value = value.wrapping_mul(0x9E37_79B9).rotate_left(8);
                among_launches(gpu, stream, &mut words, || match size {
                    1 => fill(stream, &mut bytes, span, value as u8),
                    2 => fill(stream, &mut bytes, span, value as u16),
                    _ => fill(stream, &mut bytes, span, value),
                })
                .await;
                bytes.check(stream).await;
            })
            .await;
        }
    });
}

/// On NVIDIA, each thread of the kernel that stands in for these takes several bytes.
#[test]
fn a_graph_of_small_transfers_also_takes_a_large_odd_one() {
    const LARGE: usize = (1 << 19) + 4097;
    run(async |gpu| {
        let stream = &gpu.stream();
        let mut words = Words::new(stream, 1).await;
        let mut first = Bytes::new(stream, LARGE + 16, 1).await;
        let mut second = Bytes::new(stream, LARGE + 16, 2).await;
        for len in [5, LARGE, 5] {
            gpu.until_hit(async |value| {
                among_launches(gpu, stream, &mut words, || {
                    let source = first.buffer.slice(1..1 + len).unwrap();
                    let mut target = second.buffer.slice_mut(3..3 + len).unwrap();
                    stream.copy(&mut target, &source).detach().unwrap();
                    second.expected[3..][..len].copy_from_slice(&first.expected[1..][..len]);
                    fill(stream, &mut first, (2, len), value as u8);
                })
                .await;
            })
            .await;
            first.check(stream).await;
            second.check(stream).await;
        }
    });
}

#[test]
fn a_fill_of_several_steps_keeps_its_place_between_two_graphs() {
    run(async |gpu| {
        let stream = &gpu.stream();
        let mut words = Words::new(stream, 30).await;
        let request = async |value| {
            let check = gpu.gates.at_once(stream, || {
                words.mix_each(gpu, stream, &[0, 1], value);
                let (triple, mut half) = ([value, 1, 2], words.buffer.slice_mut(..15).unwrap());
                let fill = stream.fill(half.cast_mut().unwrap(), triple);
                fill.detach().unwrap();
                words.expected[..15].copy_from_slice(&triple.repeat(5));
                words.mix_each(gpu, stream, &[2, 3], value);
                words.check(stream)
            });
            check.await;
        };
        gpu.until(|last, _| last.hits == 2, request).await;
    });
}
