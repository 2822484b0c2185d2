//! A kernel that has run before may go through a cached one-node graph, which must not show.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use async_hip::{Arguments, Device, DevicePtr, Kernel, Out, Result, Shape, Stream};
use futures::future::try_join_all;

use crate::child::isolated;
use crate::rig::{Rig, SOURCE, assert_all, run, run_with};

const A_WHILE: Duration = Duration::from_millis(200);

async fn each_launch_keeps_its_own_shape_and_arguments(gpu: &Rig) {
    let stream = gpu.stream();
    let mut buffer = stream.zeros::<u32>(3000).await.unwrap();
    let gate = gpu.gate(&stream).await;
    for len in (1..=300).rev() {
        let mut front = buffer.slice_mut(..len * 10).unwrap();
        gpu.paint(&stream, &mut front, len as u32).detach().unwrap();
    }
    gate.open().await;
    let expected = Vec::from_iter((0..3000).map(|index| index / 10 + 1));
    assert_eq!(stream.download(&buffer).await.unwrap(), expected);
}

#[test]
fn pending_launches_are_not_changed_by_later_ones() {
    run(each_launch_keeps_its_own_shape_and_arguments);
}

#[test]
fn the_same_holds_without_graphs() {
    let settings = Device::builder().launch_as_graphs(false);
    run_with(settings, each_launch_keeps_its_own_shape_and_arguments);
}

#[test]
fn a_gated_stream_keeps_its_graph_to_itself() {
    run(async |gpu| {
        let gated = gpu.stream();
        let mut counter = gated.zeros(1).await.unwrap();
        let gate = gpu.gate(&gated).await;
        let held = Vec::from_iter((0..10).map(|turn| gpu.count(&gated, &mut counter, turn)));
        // Each of these streams is new, and launches for long enough to ask for a graph.
        for _ in 0..200 {
            gpu.count_to(8).await;
        }
        assert!(!held[0].is_finished());
        gate.open().await;
        try_join_all(held).await.unwrap();
        assert_all(&gated, &counter, 10).await;
    });
}

#[test]
fn a_module_whose_kernel_has_repeated_can_be_replaced() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut data = stream.zeros(1).await.unwrap();
        for round in 0..10 {
            let module = gpu.module(SOURCE).await;
            let (name, expected) = [("paint", 7), ("count", 8)][round % 2];
            // SAFETY: both check their index against their slice's length.
            let kernel: Kernel<(Out<[u32]>, u32)> = unsafe { module.kernel(name) }.unwrap();
            for _ in 0..4 {
                let launch = stream.launch(&kernel, Shape::new(1, 1), (&mut data, 7));
                launch.await.unwrap();
            }
            drop(kernel);
            module.unload().await.unwrap();
            assert_all(&stream, &data, expected).await;
        }
    });
}

#[test]
fn more_kernels_than_graphs_keep_their_order_on_gated_and_free_streams() {
    const KERNELS: usize = 80;
    run(async |gpu| {
        let source = (0..KERNELS).map(|index| {
            let body = format!("if (len > 0) *x = *x * 3 + salt + {index};");
            format!(
                "__global__ void step{index}(unsigned* x, size_t len, unsigned salt) {{ {body} }}\n"
            )
        });
        let module = gpu.module(String::from_iter(source).leak()).await;
        // SAFETY: each checks its slice's length.
        let bind = |index| unsafe { module.kernel(&format!("step{index}")) }.unwrap();
        let kernels: Vec<Kernel<(Out<[u32]>, u32)>> = (0..KERNELS).map(bind).collect();
        let streams = [(); 4].map(|()| gpu.stream());
        let mut words = try_join_all(streams.iter().map(|it| it.zeros(1)))
            .await
            .unwrap();
        let mut expected = [0_u32; 4];
        let mut launch = |stream: usize, kernel: usize, salt: u32| {
            expected[stream] = expected[stream]
                .wrapping_mul(3)
                .wrapping_add(salt + kernel as u32);
            streams[stream].launch(
                &kernels[kernel],
                Shape::new(1, 1),
                (&mut words[stream], salt),
            )
        };
        try_join_all((0..KERNELS).map(|kernel| launch(0, kernel, 0)))
            .await
            .unwrap();

        let (gate, mut random) = (gpu.gate(&streams[0]).await, fastrand::Rng::with_seed(16));
        let mut stream = 0;
        for salt in 0..4000 {
            // The kernels in use drift, so graphs keep changing hands.
            let kernel = (salt as usize / 50 + random.usize(..12)) % KERNELS;
            if salt % 20 == 0 {
                stream = random.usize(usize::from(salt >= 400)..4);
            }
            let op = launch(stream, kernel, salt);
            if stream == 1 {
                op.await.unwrap();
            } else {
                op.detach().unwrap();
            }
        }
        gate.open().await;
        for ((stream, word), expected) in streams.iter().zip(&words).zip(expected) {
            assert_all(stream, word, expected).await;
        }
    });
}

/// Runs `task` on that many streams at once, on as many threads as there are cores.
pub async fn on_many_streams<T, F>(
    gpu: &Device,
    streams: usize,
    task: impl Fn(usize, Stream) -> F,
) -> Vec<T>
where
    T: Send + 'static,
    F: Future<Output = T> + Send + 'static,
{
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let tasks = (0..streams).map(|index| runtime.spawn(task(index, gpu.stream())));
    let ends = try_join_all(tasks).await;
    runtime.shutdown_background();
    ends.unwrap()
}

fn repeat_on(streams: usize) {
    isolated(|| {
        run(async |gpu| {
            let paint = gpu.module(SOURCE).await.untyped_kernel("paint").unwrap();
            let mut words = gpu.pinned::<u32>(streams * 32).await.unwrap();
            let start = words.as_mut_ptr().expose_provenance();
            let end = Instant::now() + A_WHILE;
            let task = |index: usize, stream: Stream| {
                let paint = paint.clone();
                async move {
                    let address = std::ptr::with_exposed_provenance_mut::<u32>(start + index * 128);
                    let pointer = DevicePtr::from_raw(address.cast());
                    // SAFETY: the word outlives the task, and only it and its kernels use it.
                    let word = unsafe { AtomicU32::from_ptr(address) };
                    let mut turn = 0_u32;
                    while turn < 20 || Instant::now() < end {
                        turn += 1;
                        let arguments = Arguments::new().value(pointer).value(1_usize).value(turn);
                        // SAFETY: the kernel writes that one word, and the last launch is awaited.
                        let launch =
                            unsafe { stream.launch_untyped(&paint, Shape::new(1, 1), &arguments) };
                        if turn.is_multiple_of(101) && turn > 20 && Instant::now() < end {
                            drop(launch);
                            stream.synchronize().await?;
                        } else {
                            launch.await?;
                        }
                        assert_eq!(word.load(SeqCst), turn, "it resolved too early");
                    }
                    Result::<()>::Ok(())
                }
            };
            for end in on_many_streams(gpu, streams, task).await {
                end.unwrap();
            }
            let metrics = gpu.metrics();
            assert_eq!([metrics.in_flight, metrics.backlog, metrics.failed], [0; 3]);
        });
    });
}

#[test]
fn among_many_streams_a_launch_resolves_only_once_the_host_sees_its_writes() {
    repeat_on(64);
}

#[test]
fn there_may_be_more_streams_than_graphs() {
    repeat_on(250);
}
