//! What the library holds stays flat over many operations, and is small for each that is queued.
//!
//! The long run: `cargo test --release --test soak -- --ignored --nocapture`.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use async_hip::{
    Buffer, Device, Error, Global, In, Kernel, MemoryUsage, Op, Out, PinnedBuffer, Shape, Stream,
    Transfer,
};
use fastrand::Rng;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all, try_join_all};
use tokio::sync::Mutex;

const TASKS: u64 = 8;
/// The first is the warm-up.
const PHASES: u64 = 5;
/// How many futures a task keeps before it awaits the oldest.
const DEPTH: usize = 24;
const LEN: usize = 64;
/// Enough elements for a copy to need the staging threads.
const STAGED_LEN: usize = 20_000;
const MEMORY_LIMIT: usize = 4 << 20;
const STAGING_LIMIT: usize = 16 << 20;

/// The figures are the whole process's, so its tests take turns.
static ALONE: Mutex<()> = Mutex::const_new(());
static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

/// Leaves out a CPU device's memory, which alone is so aligned. `memory_usage` accounts for that.
fn counted(layout: Layout) -> usize {
    if layout.align() < 256 {
        layout.size()
    } else {
        0
    }
}

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(counted(layout), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(counted(layout), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[derive(Debug)]
struct Footprint {
    heap_bytes: usize,
    resident_bytes: usize,
    threads: usize,
    descriptors: usize,
    pools: MemoryUsage,
}

impl Footprint {
    async fn at_rest(device: &Device) -> Self {
        device.synchronize().await.unwrap();
        let is_staging_over = || device.memory_usage().staging.in_use == 0;
        support::eventually("staging memory came back", is_staging_over).await;
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let field = |name: &str| -> usize {
            let value = status.lines().find_map(|line| line.strip_prefix(name));
            let value = value.and_then(|value| value.split_whitespace().next());
            value.unwrap().parse().unwrap()
        };
        Self {
            heap_bytes: HEAP_BYTES.load(Relaxed),
            resident_bytes: field("VmRSS:") << 10,
            threads: field("Threads:"),
            descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(),
            pools: device.memory_usage(),
        }
    }

    /// The allowances are for pools and queues that meet a new peak, and for threads that start
    /// on demand and the files that they have open. None depends on the length of the run.
    fn is_level_with(&self, warm: &Self) -> bool {
        self.heap_bytes <= warm.heap_bytes + (256 << 10)
            && self.resident_bytes <= warm.resident_bytes + MEMORY_LIMIT + 2 * STAGING_LIMIT
            && self.threads <= warm.threads + 12
            && self.descriptors <= warm.descriptors + 4
            && self.pools.device.in_use == warm.pools.device.in_use
            && self.pools.pinned.in_use == warm.pools.pinned.in_use
            && self.pools.device.cached <= MEMORY_LIMIT
            && self.pools.staging.cached <= STAGING_LIMIT
    }
}

type Tally = (In<[u32]>, Out<[u32]>);

/// One task's work. All elements of a buffer are equal, so one number says what it should hold.
struct Worker {
    rng: Rng,
    device: Device,
    streams: [Stream; 2],
    buffers: [(Buffer<u32>, u32); 2],
    /// Holds a one, and is read by every task.
    step: Arc<Buffer<u32>>,
    tally: Kernel<Tally>,
    counted: Global<u32>,
    launched: u32,
    pending: VecDeque<BoxFuture<'static, ()>>,
    operations: u64,
    /// How many futures were dropped, timed out, asked to abort, and aborted in time.
    cancelled: [u64; 4],
}

impl Worker {
    async fn new(device: &support::Fixture, step: Arc<Buffer<u32>>, seed: u64) -> Self {
        let module = (device.module(include_str!("kernels/programs_tally.hip"))).await;
        let streams = [device.stream(), device.stream()];
        let zeros = async || (streams[0].zeros(LEN).await.unwrap(), 0);
        Self {
            rng: Rng::with_seed(seed),
            device: Device::clone(device),
            buffers: [zeros().await, zeros().await],
            streams,
            step,
            // SAFETY: the kernel stays within its slices and its module's variable.
            tally: unsafe { module.kernel("tally") }.unwrap(),
            counted: module.global("launches").unwrap(),
            launched: 0,
            pending: VecDeque::with_capacity(2 * DEPTH),
            operations: 0,
            cancelled: [0; 4],
        }
    }

    async fn work_until(mut self, operations: u64) -> Self {
        while self.operations < operations {
            self.operate().await;
            while self.pending.len() > DEPTH {
                self.pending.pop_front().unwrap().await;
            }
        }
        join_all(self.pending.drain(..)).await;

        let stream = &self.streams[0];
        assert_eq!(
            stream.download(&self.counted).await.unwrap(),
            [self.launched]
        );
        self
    }

    async fn operate(&mut self) {
        self.rng.shuffle(&mut self.streams);
        self.rng.shuffle(&mut self.buffers);
        let (stream, fresh) = (self.streams[0].clone(), self.rng.u32(..));
        let [(buffer, value), (other, other_value)] = &mut self.buffers;
        let (old, copied) = (*value, *other_value);
        let (is_written, new) = match self.rng.u16(..1000) {
            0..500 => {
                let launch = stream.launch(&self.tally, Shape::new(1, 1), (&self.step, buffer));
                let has_run = self.follow(launch, Op::abort, drop).await;
                self.launched += u32::from(has_run);
                if !has_run {
                    // Clears the count's poison.
                    (stream.fill(&mut self.counted, self.launched).detach()).unwrap();
                    self.operations += 1;
                }
                (has_run, old.wrapping_add(1))
            }
            500..600 => {
                let fill = stream.fill(buffer, fresh);
                (self.follow(fill, Op::abort, drop).await, fresh)
            }
            600..700 => {
                let copy = stream.copy(buffer, other);
                (self.follow(copy, Op::abort, drop).await, copied)
            }
            700..780 => {
                let upload = stream.upload_into(buffer, vec![fresh; LEN]);
                (self.follow(upload, Transfer::abort, drop).await, fresh)
            }
            780..930 => {
                let download = stream.download(buffer);
                let check = move |found: Vec<u32>| assert_eq!(found, [old; LEN]);
                self.follow(download, Op::abort, check).await;
                return;
            }
            _ => return self.come_and_go(&stream, fresh).await,
        };
        let (buffer, value) = &mut self.buffers[0];
        *value = new;
        if !is_written {
            // Clears the poison, so that only aborted operations fail.
            stream.fill(buffer, new).detach().unwrap();
            self.operations += 1;
        }
    }

    /// Makes and drops a stream, a buffer or pinned memory.
    async fn come_and_go(&mut self, stream: &Stream, fresh: u32) {
        match self.rng.u8(..70) {
            0..10 => self.streams[0] = self.device.stream(),
            10..20 => {
                self.buffers[0] = (stream.upload([fresh; LEN]).await.unwrap(), fresh);
                self.operations += 1;
            }
            20..25 => {
                let pinned = self.device.pinned(LEN).await.unwrap();
                let (buffer, value) = &self.buffers[0];
                let (download, value) = (stream.download_into(buffer, pinned), *value);
                let check = move |found: PinnedBuffer<u32>| assert_eq!(*found, [value; LEN]);
                self.follow(download, Transfer::abort, check).await;
            }
            25 => {
                let upload = stream.upload(vec![fresh; STAGED_LEN]);
                self.follow(upload, Op::abort, drop).await;
            }
            _ => {
                let zeros = stream.zeros::<u32>(self.rng.usize(..1000));
                self.follow(zeros, Op::abort, drop).await;
            }
        }
    }

    /// Cancels one operation in ten, and checks the others later. Returns whether it will run.
    async fn follow<F, T, E>(
        &mut self,
        operation: F,
        abort: fn(&F) -> bool,
        check: impl FnOnce(T) + Send + 'static,
    ) -> bool
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        E: Into<Error>,
    {
        self.operations += 1;
        let (mut is_aborted, mut operation) = (false, Box::pin(operation));
        match self.rng.u8(..30) {
            0 => {
                self.cancelled[0] += 1;
                return true;
            }
            1 => {
                self.cancelled[1] += 1;
                let outcome = tokio::time::timeout(Duration::ZERO, &mut operation).await;
                if let Ok(outcome) = outcome {
                    check(outcome.map_err(E::into).unwrap());
                }
                return true;
            }
            2 => {
                is_aborted = abort(&operation);
                self.cancelled[2] += 1;
                self.cancelled[3] += u64::from(is_aborted);
            }
            _ => {}
        }
        let checked = operation.map(move |outcome| match outcome.map_err(E::into) {
            Ok(value) if !is_aborted => check(value),
            Err(Error::Cancelled) if is_aborted => {}
            outcome => panic!(
                "aborted: {is_aborted}, yet the error is {:?}",
                outcome.err()
            ),
        });
        self.pending.push_back(checked.boxed());
        !is_aborted
    }
}

async fn soak(operations: u64) {
    let _alone = ALONE.lock().await;
    let settings = Device::builder().memory_limit(MEMORY_LIMIT);
    let device = support::device_with(settings.staging_limit(STAGING_LIMIT)).await;
    let step = Arc::new(device.stream().upload([1_u32]).await.unwrap());
    let mut workers = Vec::new();
    for seed in 0..TASKS {
        workers.push(Worker::new(&device, step.clone(), seed).await);
    }
    // Idle driver streams are pooled. Making more than the tasks ever need takes chance out of it.
    let streams = Vec::from_iter((0..6 * TASKS).map(|_| device.stream()));
    (try_join_all(streams.iter().map(Stream::synchronize)).await).unwrap();
    drop(streams);

    let (started, mut warm) = (Instant::now(), None);
    for phase in 1..=PHASES {
        let until = operations * phase / PHASES / TASKS;
        let tasks = (workers.into_iter()).map(|worker| tokio::spawn(worker.work_until(until)));
        workers = try_join_all(tasks).await.unwrap();
        let now = Footprint::at_rest(&device).await;
        println!(
            "{} operations, {:.1?}: {now:?}",
            until * TASKS,
            started.elapsed()
        );
        match &warm {
            None => warm = Some(now),
            Some(warm) => assert!(now.is_level_with(warm), "{warm:#?} has grown to {now:#?}"),
        }
    }

    let total = |kind: usize| workers.iter().map(|w| w.cancelled[kind]).sum::<u64>();
    let [dropped, timed, asked, aborted] = [0, 1, 2, 3].map(total);
    let launched: u32 = workers.iter().map(|worker| worker.launched).sum();
    println!(
        "{}: {launched} kernels ran; {dropped} futures dropped, {timed} under a timeout, \
         {aborted} of {asked} aborts in time",
        device.info()
    );
    assert!(aborted > 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn nothing_grows() {
    soak(200_000).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
#[ignore = "takes minutes"]
async fn nothing_grows_over_ten_million_operations() {
    soak(10_000_000).await;
}

#[tokio::test]
async fn a_queued_launch_takes_at_most_512_bytes() {
    const LAUNCHES: usize = 100_000;
    let _alone = ALONE.lock().await;
    let device = support::device().await;
    let module = device.module(include_str!("kernels/programs.hip")).await;
    // SAFETY: the kernel stays within its slices, and writes only the last.
    let kernel = unsafe { module.kernel::<(In<[u32]>, In<[u32]>, Out<[u32]>)>("accumulate") };
    let (kernel, stream) = (kernel.unwrap(), device.stream());
    let a = stream.upload([2_u32]).await.unwrap();
    let b = stream.upload([3_u32]).await.unwrap();
    let mut sum = stream.zeros(1).await.unwrap();
    let mut launch = || stream.launch(&kernel, Shape::new(1, 1), (&a, &b, &mut sum));
    // A kernel's first launch may wait for the whole device.
    launch().await.unwrap();

    let gate = device.gate(&stream).await;
    let before = HEAP_BYTES.load(Relaxed);
    let mut launches = Vec::with_capacity(LAUNCHES);
    for _ in 0..LAUNCHES {
        assert!(futures::poll!(launches.push_mut(launch())).is_pending());
    }
    let each = (HEAP_BYTES.load(Relaxed) - before).div_ceil(LAUNCHES);
    gate.open().await;

    for launch in launches {
        launch.await.unwrap();
    }
    let expected = 6 * (LAUNCHES as u32 + 1);
    assert_eq!(stream.download(&sum).await.unwrap(), [expected]);
    println!("a queued launch takes {each} heap bytes");
    assert!(each <= 512, "a queued launch takes {each} bytes");
}

#[tokio::test]
async fn reads_of_a_whole_table_behind_its_rows_take_little_memory_which_comes_back() {
    const ROWS: usize = 10_000;
    let _alone = ALONE.lock().await;
    let device = support::device().await;
    let stream = device.stream();
    let mut table = stream.zeros::<u8>(ROWS).await.unwrap();
    let mut copy = stream.zeros::<u8>(ROWS).await.unwrap();

    // The library keeps a bounded stock of spare operations, which this fills.
    let gate = device.gate(&stream).await;
    for _ in 0..ROWS {
        stream.fill(&mut table, 1).detach().unwrap();
        stream.copy(&mut copy, &table).detach().unwrap();
    }
    gate.open().await;
    stream.synchronize().await.unwrap();

    let gate = device.gate(&stream).await;
    let before = HEAP_BYTES.load(Relaxed);
    let taken = || HEAP_BYTES.load(Relaxed).saturating_sub(before);
    for mut row in table.chunks_mut(1).unwrap() {
        stream.fill(&mut row, 7).detach().unwrap();
    }
    for _ in 0..ROWS {
        stream.copy(&mut copy, &table).detach().unwrap();
    }
    assert!(taken() <= 2 * ROWS * 1024, "{} bytes", taken());
    gate.open().await;

    assert_eq!(stream.download(&copy).await.unwrap(), [7; ROWS]);
    support::eventually("the rows were forgotten", || taken() < ROWS * 50).await;
}
