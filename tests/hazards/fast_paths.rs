//! What holds on a quiet device holds while 48 other tasks repeat a short launch, which sends
//! their launches, and the test's own, through ready-made graphs. It also holds among automatic
//! graphs.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use async_hip::{Arguments, Backend, DevicePtr, Kernel, Module, Op, Out, Priority};
use async_hip::{Shape, Stream, UntypedKernel};
use futures::future::try_join_all;

use crate::child::{isolated, output_of};
use crate::repeats::on_many_streams;
use crate::rig::background;
use crate::rig::{Rig, assert_all, block_on, in_time, run, tick};
use crate::support::{self, eventually};

const SOURCE: &str = include_str!("../kernels/hazards_fast_paths.hip");
const CROWD: usize = 48;
/// Enough for a kernel to count as its stream's usual one.
const REPEATS: usize = 20;

/// A kernel that runs for as long as its latch is set.
#[derive(Clone)]
struct Hold {
    kernel: UntypedKernel,
    latch: &'static AtomicU32,
}

impl Hold {
    async fn new(gpu: &Rig, module: &Module) -> Self {
        let word = Box::leak(Box::new(gpu.pinned::<u32>(1).await.unwrap()));
        Self {
            kernel: module.untyped_kernel("hold").unwrap(),
            // SAFETY: the word is leaked, and used only through this from now on.
            latch: unsafe { AtomicU32::from_ptr(word.as_mut_ptr()) },
        }
    }

    fn launch(&self, stream: &Stream, shape: Shape) -> Op<()> {
        let arguments = Arguments::new().value(DevicePtr::from_raw(self.latch.as_ptr().cast()));
        // SAFETY: the kernel uses only the latch, which is pinned for good.
        unsafe { stream.launch_untyped(&self.kernel, shape, &arguments) }
    }

    async fn repeat(&self, stream: &Stream) {
        for _ in 0..REPEATS {
            self.launch(stream, one_thread()).await.unwrap();
        }
    }

    fn set(&self) {
        self.latch.store(1, SeqCst);
    }

    #[track_caller]
    fn release(&self) {
        assert_eq!(self.latch.swap(0, SeqCst), 1, "something waited for it");
    }
}

fn one_thread() -> Shape {
    Shape::new(1, 1)
}

/// Runs `test` once the crowd is under way. Every task of the crowd must still go on afterwards.
async fn among_a_crowd(gpu: &Rig, module: &Module, test: impl Future<Output = ()>) {
    let never_held = Hold::new(gpu, module).await;
    let (started, is_over) = (
        Arc::new(AtomicUsize::new(0)),
        Arc::new(AtomicBool::new(false)),
    );
    let crowd = on_many_streams(gpu, CROWD, |_, stream| {
        let (hold, started, is_over) = (never_held.clone(), started.clone(), is_over.clone());
        async move {
            hold.repeat(&stream).await;
            started.fetch_add(1, SeqCst);
            while !is_over.load(SeqCst) {
                hold.repeat(&stream).await;
            }
        }
    });
    let test = async {
        eventually("the crowd is under way", || started.load(SeqCst) == CROWD).await;
        test.await;
        is_over.store(true, SeqCst);
    };
    tokio::join!(crowd, test);
}

/// The crowd stops only afterwards, so a launch that waited for a quiet device would hang.
#[test]
fn the_first_launch_of_a_kernel_that_needs_more_stack_finishes() {
    isolated(|| {
        run(async |gpu| {
            let (module, stream) = (gpu.module(SOURCE).await, gpu.stream());
            let mut sum = stream.zeros(1).await.unwrap();
            among_a_crowd(gpu, &module, async {
                for words in [512, 1024, 1792] {
                    // SAFETY: it writes the first element, if there is one.
                    let kernel: Kernel<(Out<[u32]>,)> =
                        unsafe { module.kernel(&format!("sum_{words}")) }.unwrap();
                    for _ in 0..REPEATS {
                        let launch = stream.launch(&kernel, one_thread(), (&mut sum,));
                        launch.await.unwrap();
                    }
                    assert_all(&stream, &sum, words * (words - 1) / 2).await;
                }
            })
            .await;
        });
    });
}

#[test]
fn a_launch_resolves_while_a_later_kernel_fills_the_device() {
    isolated(|| {
        run(async |gpu| {
            let module = gpu.module(SOURCE).await;
            let (early, late) = (Hold::new(gpu, &module).await, Hold::new(gpu, &module).await);
            let too_many = match gpu.id().backend() {
                Backend::Cpu => Shape::new(64, 1),
                _ => Shape::new(10_000, 1024),
            };
            among_a_crowd(gpu, &module, async {
                for priority in [Priority::High, Priority::Normal] {
                    for shape in [one_thread(), Shape::new(500, 1)] {
                        let stream = gpu.stream();
                        early.repeat(&stream).await;
                        early.set();
                        late.set();
                        let first = early.launch(&stream, shape);
                        tick().await;
                        tick().await;
                        let second = late.launch(&gpu.stream_with_priority(priority), too_many);
                        tick().await;
                        assert!(!first.is_finished(), "it resolved too early");
                        early.release();
                        first.await.unwrap();
                        late.release();
                        second.await.unwrap();
                    }
                }
            })
            .await;
        });
    });
}

#[test]
fn ninety_streams_can_turn_from_short_kernels_to_long_ones() {
    isolated(|| {
        run(async |gpu| {
            let hold = Hold::new(gpu, &gpu.module(SOURCE).await).await;
            let streams = on_many_streams(gpu, 90, |_, stream| {
                let hold = hold.clone();
                async move {
                    hold.repeat(&stream).await;
                    stream
                }
            });
            let streams = streams.await;
            hold.set();
            let long = Vec::from_iter(streams.iter().map(|s| hold.launch(s, one_thread())));
            tick().await;
            assert!(long.iter().all(|launch| !launch.is_finished()));
            hold.release();
            try_join_all(long).await.unwrap();
        });
    });
}

type Print = Kernel<(u32,)>;

/// Has `take_turn` run the second kernel, which prints, `lines` times in each turn. The first
/// takes the same arguments, and is silent.
fn assert_printed_in_time(lines: usize, take_turn: impl AsyncFn(&Rig, &Stream, &[Print; 2], u32)) {
    let print = async {
        let gpu = &Rig::new(support::device().await).await;
        let (module, stream) = (gpu.module(SOURCE).await, gpu.stream());
        // SAFETY: they touch no memory.
        let kernels =
            ["skip_turn", "print_turn"].map(|name| unsafe { module.kernel(name) }.unwrap());
        let turns = among_a_crowd(gpu, &module, async {
            for turn in 0..REPEATS as u32 {
                take_turn(gpu, &stream, &kernels, turn).await;
                // SAFETY: null names every stream. Kernels print through C's buffer, not Rust's.
                unsafe { libc::fflush(std::ptr::null_mut()) };
                println!("host {turn}");
            }
        });
        in_time(turns).await;
    };
    if let Some(output) = block_on(output_of(print)) {
        let turn = |n| format!("kernel {n}\n").repeat(lines) + &format!("host {n}\n");
        let expected = String::from_iter((0..REPEATS).map(turn));
        assert!(output.contains(&expected), "{}", output.replace('\n', "; "));
    }
}

#[test]
fn a_kernel_has_printed_when_its_future_resolves() {
    assert_printed_in_time(1, async |_, stream, [_, print], turn| {
        stream.launch(print, one_thread(), (turn,)).await.unwrap();
    });
}

#[test]
fn a_detached_kernel_has_printed_after_a_synchronize() {
    assert_printed_in_time(1, async |_, stream, [_, print], turn| {
        stream
            .launch(print, one_thread(), (turn,))
            .detach()
            .unwrap();
        stream.synchronize().await.unwrap();
    });
}

#[test]
fn a_batch_has_printed_also_after_a_silent_one() {
    assert_printed_in_time(8, async |gpu, stream, kernels, turn| {
        for kernel in kernels {
            let (batched, dam) = (stream.batched(), gpu.dam(stream).await);
            let launches = [(); 8].map(|()| batched.launch(kernel, one_thread(), (turn,)));
            dam.open().await;
            try_join_all(launches).await.unwrap();
        }
    });
}

#[test]
fn a_replay_has_printed_also_where_its_node_was_silent() {
    assert_printed_in_time(1, async |gpu, stream, [skip, print], turn| {
        let mut recording = gpu.record();
        let node = recording.launch(skip, one_thread(), (turn,)).unwrap();
        let mut graph = recording.build().await.unwrap();
        stream.replay(&graph).await.unwrap();
        graph
            .set_launch(&node, print, one_thread(), (turn,))
            .unwrap();
        stream.replay(&graph).await.unwrap();
    });
}

/// Runs the tests of those modules again, each with automatic graphs in the background.
fn assert_pass_among_automatic_graphs(modules: &[&str]) {
    let _exclusive = block_on(support::device());
    let child = Command::new(std::env::current_exe().unwrap())
        .args(modules.iter().map(|module| format!("{module}::")))
        .args(["--skip", "among_automatic_graphs"])
        // These count all the device's pending operations.
        .args(["--skip", "deadline"])
        .env(background::VARIABLE, "1")
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&[child.stdout, child.stderr].concat()).into_owned();
    assert!(child.status.success(), "{output}");
    for module in modules {
        assert!(output.contains(&format!("test {module}::")), "{output}");
    }
}

#[test]
fn futures_resolve_in_time_among_automatic_graphs() {
    assert_pass_among_automatic_graphs(&[
        "fairness",
        "fast_paths",
        "promptness",
        "slow_calls",
        "threads",
        "wakers",
    ]);
}

#[test]
fn memory_stays_right_among_automatic_graphs() {
    assert_pass_among_automatic_graphs(&[
        "cancel",
        "host_copies",
        "many_slices",
        "memory_pressure",
        "streams",
        "withdrawal",
    ]);
}

#[test]
fn overload_and_shutdown_are_orderly_among_automatic_graphs() {
    assert_pass_among_automatic_graphs(&["admission", "full_queue", "shutdown"]);
}

/// Its name has it skipped wherever the tests that it repeats are.
#[test]
fn planted_faults_are_reported_among_automatic_graphs() {
    assert_pass_among_automatic_graphs(&["planted_faults"]);
}
