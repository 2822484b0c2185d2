//! The ways in which programs queue a request.

use async_hip::{Device, Enqueue, ScopeOptions};
use futures::future::join_all;

use crate::assertions::assert_same;
use crate::rig::{Counts, KERNELS, PLENTY, Rig, run, run_with, settings};
use crate::support::child::isolated;
use crate::support::runner::block_on;
use crate::words::{Words, mix, one_thread};

/// With no gate, the cuts depend on timing, and the caller may launch the graph itself.
async fn a_plain_loop_gets_hits(gpu: &Rig) {
    let stream = gpu.stream();
    let mut words = Words::new(&stream, 16).await;
    let request = async |value| {
        words.mix_each(gpu, &stream, &[0, 1, 2, 3, 4], value);
        words.check(&stream).await;
    };
    gpu.until(|_, all| all.hits >= 20, request).await;
}

#[test]
fn detached_launches_in_a_plain_loop_become_a_graph() {
    run(a_plain_loop_gets_hits);
}

#[test]
fn they_do_so_also_if_callers_never_submit() {
    let settings = settings().submit_from_callers(false);
    run_with(settings, a_plain_loop_gets_hits);
}

#[test]
fn dropped_futures_and_enqueued_launches_join_a_run() {
    run(async |gpu| {
        let mut stream = gpu.stream();
        let mut words = Words::new(&stream, 16).await;
        gpu.until_hit(async |value| {
            let gate = gpu.gates.hold(&stream);
            for kernel in [0, 1] {
                drop(words.mix(gpu, &stream, kernel, value));
                let arguments = (&mut *words.buffer, value);
                (stream.enqueue_launch(&gpu.mix[0], one_thread(), arguments)).unwrap();
                mix(&mut words.expected, value);
            }
            let check = words.check(&stream);
            gate.open();
            check.await;
        })
        .await;
    });
}

#[test]
fn a_long_request_goes_as_several_graphs_in_order() {
    let kernels = Vec::from_iter((0..40).map(|at| at % KERNELS));
    run(async |gpu| {
        let stream = gpu.stream();
        let mut words = Words::new(&stream, 4).await;
        for _ in 0..3 {
            let request = async |value| {
                let gate = gpu.gates.shut();
                gate.end_run(&stream);
                words.mix_each(gpu, &stream, &kernels, value);
                let check = words.check(&stream);
                gate.open();
                check.await;
            };
            gpu.until(|last, _| last.hits > 1 && last.misses == 0, request)
                .await;
        }
    });
}

#[test]
fn each_request_may_have_a_new_stream_and_new_buffers() {
    run(async |gpu| {
        // They stay, so that no address comes twice and a write to an old one shows.
        let mut earlier = Vec::new();
        for len in [5, 300, 1, 64, 300, 5] {
            gpu.until_hit(async |value| {
                let stream = gpu.stream();
                let gate = gpu.gates.hold(&stream);
                let mut input = Words {
                    buffer: stream.enqueue_upload(vec![value; len]).unwrap(),
                    expected: vec![value; len],
                };
                let mut zeros = Words {
                    buffer: stream.enqueue_zeros(len).unwrap(),
                    expected: vec![0; len],
                };
                input.mix_each(gpu, &stream, &[0, 1], value);
                zeros.mix_each(gpu, &stream, &[2], value);
                let mut output = gpu.scratch(len).unwrap();
                stream.copy(&mut output, &input.buffer).detach().unwrap();
                let download = stream.download(&output);
                gate.open();
                assert_same(&download.await.unwrap(), &input.expected);
                earlier.extend([input, zeros]);
            })
            .await;
        }
        for words in earlier {
            words.check(&gpu.stream()).await;
        }
    });
}

#[test]
fn a_run_that_one_stream_has_taught_hits_at_once_on_a_fresh_one() {
    run(async |gpu| {
        let teacher = gpu.stream();
        let mut words = Words::new(&teacher, 16).await;
        // A busy machine can make the run count as long in between.
        loop {
            gpu.until_hit(async |value| words.request(gpu, &teacher, &[0, 1, 2], value).await)
                .await;
            let mut own = Words::new(&teacher, 9).await;
            let before = gpu.counts();
            own.request(gpu, &gpu.stream(), &[0, 1, 2], 5).await;
            let counts = gpu.counts() - before;
            if (counts.hits, counts.misses, counts.builds) == (1, 0, 0) {
                break;
            }
        }
    });
}

#[test]
fn streams_that_send_the_same_run_together_keep_their_own_arguments() {
    isolated(|| {
        run(async |gpu| {
            let mut clients = Vec::new();
            for len in 1..=24 {
                let stream = gpu.stream();
                clients.push((Words::new(&stream, len).await, stream));
            }
            let (words, stream) = &mut clients[0];
            gpu.until_hit(async |value| words.request(gpu, stream, &[0, 1, 2], value).await)
                .await;
            let all_at_once = async |value| {
                let gate = gpu.gates.shut();
                let checks = clients.iter_mut().zip(0..).map(|((words, stream), at)| {
                    gate.hold(stream);
                    words.mix_each(gpu, stream, &[0, 1, 2], value + at);
                    words.check(stream)
                });
                let checks = Vec::from_iter(checks);
                gate.open();
                join_all(checks).await;
            };
            gpu.until(|_, all| all.hits >= 100, all_at_once).await;
        });
    });
}

#[test]
fn tasks_on_several_threads_share_graphs() {
    async fn client(gpu: &Rig, len: usize) {
        let mut words = Words::new(&gpu.stream(), len).await;
        let request = async |value| {
            let stream = gpu.stream();
            words.mix_each(gpu, &stream, &[0, 1, 2, 3], value);
            words.check(&stream).await;
        };
        gpu.until(|_, all| all.hits >= 100, request).await;
    }
    isolated(|| {
        run(async |gpu| {
            std::thread::scope(|threads| {
                for _ in 0..3 {
                    threads.spawn(|| block_on(join_all((1..=4).map(|len| client(gpu, len)))));
                }
            });
        });
    });
}

#[test]
fn the_children_of_a_scope_become_a_graph() {
    run(async |gpu| {
        for options in [ScopeOptions::new(), ScopeOptions::new().ordered()] {
            let mut words = Words::new(&gpu.stream(), 16).await;
            let request = async |value| {
                let (gate, buffer) = (gpu.gates.shut(), &mut words.buffer);
                let found = gpu.scope_with(options.clone(), |scope| async move {
                    let first = scope.after(&gate.opened);
                    drop(first.fill(&mut buffer.slice_mut(..1)?, value));
                    for kernel in &gpu.mix[..4] {
                        drop(scope.launch(kernel, one_thread(), (buffer, value)));
                    }
                    let download = scope.download(buffer);
                    gate.open();
                    download.await
                });
                let found = found.await.unwrap();
                words.expected[0] = value;
                (0..4).for_each(|kernel| mix(&mut words.expected, value + kernel));
                assert_same(&found, &words.expected);
            };
            gpu.until(|_, all| all.hits >= 5, request).await;
        }
    });
}

#[test]
fn turned_off_there_are_no_hits_misses_or_builds() {
    run_with(Device::builder().launch_as_graphs(false), async |gpu| {
        let (stream, before) = (gpu.stream(), gpu.counts());
        let mut words = Words::new(&stream, 16).await;
        for value in 0..PLENTY {
            words.request(gpu, &stream, &[0, 1, 2], value).await;
        }
        assert_eq!(gpu.counts() - before, Counts::default());
    });
}
