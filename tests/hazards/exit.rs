//! A process that ends with work pending keeps its exit code, and neither hangs nor crashes.

use std::cell::RefCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use async_hip::{Backend, Buffer, Device, Op, Out, Shape, Stream};

use crate::child;
use crate::rig::{MIB, SOURCE, block_on, in_time, run};
use crate::support;

const CODE: i32 = 42;
const AT_A_TIME: usize = 4;

/// How a child ends, and with which code.
const ENDINGS: [(&str, i32); 6] = [
    ("return", 0),
    ("exit", CODE),
    ("exit-in-runtime", CODE),
    ("drop-then-exit", CODE),
    ("thread-local", 0),
    ("thread-local-then-exit", CODE),
];

/// Handles whose destructor queues more work before it drops them.
struct Busy {
    stream: Stream,
    buffer: Buffer<u32>,
    _pending: Box<dyn Send>,
}

impl Drop for Busy {
    fn drop(&mut self) {
        // This is refused once the process is exiting.
        drop(self.stream.fill(&mut self.buffer, 1));
    }
}

thread_local! {
    static KEPT: RefCell<Option<Busy>> = const { RefCell::new(None) };
}

/// Gives each of the library's threads something to do.
async fn start_work(image: &str) -> Busy {
    let gpu = Device::best().await.unwrap();
    // SAFETY: the file is our own source, compiled. `paint` checks its index.
    let (spin, paint) = unsafe {
        let module = gpu.load_file(image).await.unwrap();
        let paint = module.kernel::<(Out<[u32]>, u32)>("paint");
        (module.kernel::<(i64,)>("spin").unwrap(), paint.unwrap())
    };
    let stream = gpu.stream();
    let mut buffer = stream.zeros(64).await.unwrap();
    stream.launch(&paint, 64, (&mut buffer, 1)).await.unwrap();

    let upload = gpu.stream().upload(vec![0_u8; 16 * MIB]);
    let spin = || stream.launch(&spin, Shape::new(1, 1), (100_000,));
    let launches: Vec<Op<()>> = std::iter::repeat_with(spin).take(600).collect();
    // SAFETY: as above.
    let load = unsafe { gpu.load_file(image) };
    let pending = (upload, launches, load, gpu.pinned::<u8>(4 * MIB), paint);
    Busy {
        stream,
        buffer,
        _pending: Box::new(pending),
    }
}

fn end_with_work_pending(ending: &str, image: &str) {
    let busy = block_on(async {
        let busy = in_time(start_work(image)).await;
        // Each run catches the threads at another point.
        std::thread::sleep(std::time::Duration::from_micros(fastrand::u64(..3000)));
        child::prove_it_ran();
        if ending == "exit-in-runtime" {
            std::process::exit(CODE);
        }
        busy
    });
    match ending {
        "return" | "exit" => std::mem::forget(busy),
        "drop-then-exit" => drop(busy),
        _ => KEPT.set(Some(busy)),
    }
    if ending.ends_with("exit") {
        std::process::exit(CODE);
    }
}

fn runs_on(backend: Backend) -> usize {
    match std::env::var("ASYNC_HIP_EXIT_RUNS") {
        Ok(runs) => runs.parse().expect("ASYNC_HIP_EXIT_RUNS is a number"),
        Err(_) if backend == Backend::Cpu => 200,
        // A process takes a second to start a GPU's driver.
        Err(_) => 24,
    }
}

#[test]
fn every_way_to_end_with_work_pending_keeps_the_exit_code() {
    if let Some(role) = child::role() {
        let (ending, image) = role.split_once(' ').unwrap();
        return end_with_work_pending(ending, image);
    }
    let gpu = block_on(support::device());
    let image = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&image, block_on(support::image(&gpu, SOURCE))).unwrap();

    let (test, runs, started) = (
        child::test_name(),
        runs_on(gpu.id().backend()),
        AtomicUsize::new(0),
    );
    let run_children = || {
        let numbers = std::iter::repeat_with(|| started.fetch_add(1, Relaxed));
        for number in numbers.take_while(|&number| number < runs) {
            let (ending, code) = ENDINGS[number % ENDINGS.len()];
            child::expect_exit(&test, &format!("{ending} {}", image.path().display()), code);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..AT_A_TIME {
            scope.spawn(run_children);
        }
    });
}

#[test]
fn a_process_exits_while_a_load_is_stuck_behind_a_gate() {
    if child::role().is_none() {
        let _exclusive = block_on(support::device());
        return child::expect_orderly_exit(&child::test_name(), "stuck", &[], CODE);
    }
    child::leave_last_words();
    run(async |gpu| {
        let image = support::image(gpu, SOURCE).await;
        let gate = gpu.gate(&gpu.stream()).await;
        gate.reached().await;
        // SAFETY: the image is our own source, compiled.
        unsafe { gpu.load(image) }.detach().unwrap();
        // Time for the load to reach the driver.
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        child::prove_it_ran();
        std::process::exit(CODE);
    });
}

#[test]
fn work_outlives_the_runtime_and_every_handle() {
    let gpu = block_on(support::device());
    let (gate, download) = block_on(in_time(async {
        let stream = gpu.stream();
        let buffer = stream.upload(vec![3_u8; MIB]).await.unwrap();
        let gate = gpu.gate(&stream).await;
        let mut download = stream.download(&buffer);
        assert!(futures::poll!(&mut download).is_pending());
        (gate, download)
    }));
    // A GPU must stay this test's own while its gate is shut.
    let _exclusive = (gpu.id().backend() != Backend::Cpu).then_some(gpu);
    drop(gate);
    assert!(block_on(in_time(download)).unwrap() == vec![3; MIB]);
}
