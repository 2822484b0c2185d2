//! The ways to start subtasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use async_hip::{
    Atomic, Buffer, Device, Kernel, Op, Parent, Result, ScopeOptions, Shape, Stream, Task,
    TaskQueue,
};

const SOURCE: &str = include_str!("../../kernels/kernels_per_second.hip");
const THREADS: u32 = 64;
/// The most that a wave queues for each subtask: a recursive thread's two records.
const QUEUE_BYTES_EACH: usize = 32 + 48;

#[derive(Clone, Copy)]
pub enum Mode {
    Flat,
    Loop,
    LoopInGroup,
    Recursive,
    Tree(u32),
    Cpu,
    LaunchEach,
    LaunchGroup,
    FusedInOrder,
    FusedSideBySide,
    FusedInBulk,
}

pub const MODES: [(&str, Mode); 12] = [
    ("flat", Mode::Flat),
    ("loop, awaited at once", Mode::Loop),
    ("loop, awaited through its group", Mode::LoopInGroup),
    ("recursive", Mode::Recursive),
    ("binary tree", Mode::Tree(2)),
    ("4-ary tree", Mode::Tree(4)),
    ("CPU subtasks", Mode::Cpu),
    ("host loop, awaiting each", Mode::LaunchEach),
    ("host loop, awaiting the group", Mode::LaunchGroup),
    // These are not driver launches: many share one.
    ("fused tasks in order, a future each", Mode::FusedInOrder),
    (
        "fused tasks unordered, a future each",
        Mode::FusedSideBySide,
    ),
    ("fused tasks unordered, one future", Mode::FusedInBulk),
];

impl Mode {
    pub fn subtasks(self, n: u32) -> u64 {
        fn recursive(threads: u32, n: u32) -> u64 {
            let descendants = match n {
                0 | 1 => 0,
                _ if threads >= n => recursive(n, 1),
                _ => recursive(threads, n / threads),
            };
            u64::from(threads) * (1 + descendants)
        }
        match self {
            Self::Recursive => recursive(THREADS, n / THREADS),
            _ => n.into(),
        }
    }
}

type Count = Atomic<[u64]>;

pub struct Runner {
    gpu: Device,
    stream: Stream,
    queue: TaskQueue,
    count: Buffer<u64>,
    cpu_count: Arc<AtomicU64>,
    launched: Kernel<(Count,)>,
    subtask: Task<(Count,)>,
    flat: Parent<(Count, u32)>,
    flat_to_cpu: Parent<(Count, u32)>,
    looping: Parent<(Count, u32)>,
    recursive: Parent<(Count, u32)>,
    tree: Parent<(Count, u32, u32)>,
}

impl Runner {
    /// Its spawn queues have room for any `n` up to `most`.
    pub async fn new(gpu: Device, most: u32) -> Result<Self> {
        // No wave holds more than `most` subtasks.
        let bytes = QUEUE_BYTES_EACH * most.max(THREADS) as usize;
        let module = gpu.compile(SOURCE).await?;
        let cpu_count = Arc::new(AtomicU64::new(0));
        let counted = cpu_count.clone();
        let cpu_subtask = move |()| {
            counted.fetch_add(1, Relaxed);
            Ok(())
        };
        let stream = gpu.stream();
        let count = stream.zeros(1).await?;
        // SAFETY: all of the module only adds to the slice's first element, if there is one.
        unsafe {
            let parent = |name| module.parent(name).map(|p| p.with_queue_bytes(bytes));
            Ok(Self {
                launched: module.kernel("launched")?,
                subtask: module.task("subtask")?,
                flat: parent("flat")?,
                flat_to_cpu: parent("flat_to_cpu")?.with_closure("cpu_subtask", cpu_subtask)?,
                looping: parent("loop")?,
                recursive: parent("recursive")?,
                tree: module.parent("tree")?.with_queue_bytes(bytes),
                queue: gpu.task_queue(),
                gpu,
                stream,
                count,
                cpu_count,
            })
        }
    }

    /// Runs a mode to its end, and returns when its last operation was queued.
    pub async fn run(&self, mode: Mode, n: u32) -> Result<Instant> {
        let (stream, queue, count) = (&self.stream, &self.queue, &*self.count);
        let (block, grid) = (Shape::new(1, THREADS), Shape::new(n, THREADS));
        let (subtask, threads) = (&self.subtask, THREADS as usize);
        match mode {
            Mode::Flat => finish([stream.launch_parent(&self.flat, grid, (count, n))]).await,
            Mode::Cpu => finish([stream.launch_parent(&self.flat_to_cpu, grid, (count, n))]).await,
            Mode::Loop => finish([stream.launch_parent(&self.looping, block, (count, n))]).await,
            Mode::LoopInGroup => {
                let group = self.gpu.scope(|scope| async move {
                    scope.launch_parent(&self.looping, block, (count, n));
                    Ok(Instant::now())
                });
                group.await
            }
            Mode::Recursive => {
                finish([stream.launch_parent(&self.recursive, threads, (count, n / THREADS))]).await
            }
            Mode::Tree(ways) => {
                finish([stream.launch_parent(&self.tree, 1, (count, n, ways))]).await
            }
            Mode::LaunchEach => {
                for _ in 1..n {
                    stream.launch(&self.launched, block, (count,)).await?;
                }
                finish([stream.launch(&self.launched, block, (count,))]).await
            }
            Mode::LaunchGroup => {
                let ordered = ScopeOptions::new().ordered();
                let group = self.gpu.scope_with(ordered, |scope| async move {
                    for _ in 0..n {
                        scope.launch(&self.launched, block, (count,));
                    }
                    Ok(Instant::now())
                });
                group.await
            }
            Mode::FusedInOrder => {
                finish((0..n).map(|_| stream.submit(subtask, threads, (count,)))).await
            }
            Mode::FusedSideBySide => {
                finish((0..n).map(|_| queue.submit(subtask, threads, (count,)))).await
            }
            Mode::FusedInBulk => {
                finish([queue.submit_all(subtask, (0..n).map(|_| (threads, (count,))))]).await
            }
        }
    }

    /// How many subtasks have counted themselves since the last call.
    pub async fn take_count(&mut self) -> Result<u64> {
        let on_device = self.stream.download(&self.count).await?[0];
        self.stream.upload_into(&mut self.count, [0]).await?;
        Ok(on_device + self.cpu_count.swap(0, Relaxed))
    }
}

/// Queues all, and returns when that was done. They run unpolled, so they are awaited in turn.
async fn finish(operations: impl IntoIterator<Item = Op<()>>) -> Result<Instant> {
    let operations = Vec::from_iter(operations);
    let dispatched = Instant::now();
    for operation in operations {
        operation.await?;
    }
    Ok(dispatched)
}
