//! One function with a write-only output, and every way of running it.

use async_hip::{
    Arguments, Buffer, DeviceSlice, In, Kernel, Module, Parent, Result, Routine, Stream, Task,
    WriteOnly,
};
use futures::future::{BoxFuture, FutureExt, TryFutureExt};

use crate::rig::Rig;

/// Adds a term to each element.
pub type Shift = (In<[u32]>, WriteOnly<[u32]>, u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Launch,
    Batched,
    Untyped,
    Task,
    TaskQueue,
    Group,
    Parent,
    RoutineKernel,
    RoutineClosure,
    Recording,
}

pub const ROUTES: [Route; 10] = [
    Route::Launch,
    Route::Batched,
    Route::Untyped,
    Route::Task,
    Route::TaskQueue,
    Route::Group,
    Route::Parent,
    Route::RoutineKernel,
    Route::RoutineClosure,
    Route::Recording,
];

pub struct Shifts {
    pub module: Module,
    pub kernel: Kernel<Shift>,
    pub task: Task<Shift>,
    pub parent: Parent<Shift>,
    pub closure: Routine<Shift>,
}

impl Shifts {
    pub async fn new(rig: &Rig) -> Self {
        let source = include_str!("../kernels/api_write_only.hip");
        let module = rig.gpu.module(source).await;
        let closure = Routine::<Shift>::new("shift").with_closure("rust", |(from, into, term)| {
            // It adds, which gives the right result only if it is lent zeros.
            (into.iter_mut().zip(from)).for_each(|(y, x)| *y += x + term);
            Ok(())
        });
        // SAFETY: with any shape that has a block, each only reads its first slice, writes all of
        // its second, and touches nothing else.
        let shifts = unsafe {
            let parent = module.parent("shift_parent").unwrap();
            Self {
                kernel: module.kernel("shift").unwrap(),
                task: module.task("shift_task").unwrap(),
                parent: parent.with_closure("peek", |()| Ok(())).unwrap(),
                closure,
                module,
            }
        };
        // A kernel's first launch may wait for the whole device, and so for a test's gate.
        let (from, mut into) = (rig.upload(&[1]).await, rig.upload(&[0]).await);
        for route in ROUTES {
            let shift = shifts.run(route, &rig.stream, 1, &from, &mut into, 1);
            shift.await.unwrap();
        }
        shifts
    }

    /// Queues the work at once, except that a recording is built and replayed when it is polled.
    pub fn run(
        &self,
        route: Route,
        stream: &Stream,
        threads: usize,
        from: &DeviceSlice<u32>,
        into: &mut DeviceSlice<u32>,
        term: u32,
    ) -> BoxFuture<'static, Result<()>> {
        let op = match route {
            Route::Launch => stream.launch(&self.kernel, threads, (from, into, term)),
            Route::Batched => (stream.batched()).launch(&self.kernel, threads, (from, into, term)),
            Route::Untyped => {
                let (kernel, len) = (self.module.untyped_kernel("shift").unwrap(), into.len());
                let arguments = Arguments::new().pointer(from).value(from.len());
                let arguments = arguments.pointer_write_only(into).value(len).value(term);
                // SAFETY: these are the arguments of the typed kernel.
                unsafe { stream.launch_untyped(&kernel, threads, &arguments) }
            }
            Route::Task => stream.submit(&self.task, threads, (from, into, term)),
            Route::TaskQueue => {
                let queue = stream.device().task_queue();
                queue.submit(&self.task, threads, (from, into, term))
            }
            Route::Group => {
                let pairs = from.chunks(1).unwrap().zip(into.chunks_mut(1).unwrap());
                stream.submit_all(&self.task, pairs.map(|(x, y)| (threads, (x, y, term))))
            }
            Route::Parent => stream.launch_parent(&self.parent, threads, (from, into, term)),
            Route::RoutineKernel => {
                let routine = Routine::new("shift").with_kernel("hip", self.kernel.clone());
                stream.call(&routine, threads, (from, into, term))
            }
            Route::RoutineClosure => stream.call(&self.closure, threads, (from, into, term)),
            Route::Recording => {
                let (mut recording, stream) = (stream.device().record(), stream.clone());
                let recorded = recording.launch(&self.kernel, threads, (from, into, term));
                let graph = recorded.map(|_| recording.build());
                let replay = async move { stream.replay(&graph?.await?).await };
                return replay.map_ok(drop).boxed();
            }
        };
        op.boxed()
    }
}

/// What an earlier request has left in the pool.
pub const SECRET: u32 = 0x5ec2_e700;

/// Scratch memory that is sure to hold [`SECRET`].
pub async fn dirty_scratch(rig: &Rig, len: usize) -> Buffer<u32> {
    let earlier = rig.upload(&vec![SECRET; len]).await;
    let address = earlier.as_device_ptr();
    drop(earlier);
    let scratch = rig.gpu.scratch(len).unwrap();
    assert_eq!(
        scratch.as_device_ptr(),
        address,
        "the pool reuses its blocks"
    );
    scratch
}
