//! Checks and queues the launch of a parent.

use std::sync::Arc;

use tokio::runtime::Handle;

use super::parent::{Code, Descendants, Parent};
use super::waves::{FirstWave, Waves};
use crate::completion::{Completion, Op};
use crate::error::{Error, Result};
use crate::kernel::{LaunchShape, Module, Packer, Param, Signature};
use crate::memory::Use;
use crate::runtime::{Command, HostStepKind, Mode, PackedArguments, Request, waits};
use crate::stream::Stream;
use crate::trace::Kind;

/// A launch that has passed every check, and borrows nothing.
pub(crate) struct PreparedParent {
    /// Absent if there are no blocks.
    first: Option<FirstWave>,
    /// With room for the spawner.
    arguments: PackedArguments,
    uses: Vec<Use>,
    descendants: Descendants,
    runtime: Option<Handle>,
    /// Its place in call order. Its CPU tasks' work goes ahead of later calls' reservations.
    call_number: u64,
    /// Makes an unload of the module fail, where it would otherwise wait for this launch.
    _module: Module,
}

impl PreparedParent {
    pub(crate) fn new<'a, S: Signature>(
        parent: &'a Parent<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Result<Self> {
        let function = parent.code.function();
        let (shape, first) = match &parent.code {
            Code::Kernel(function) => {
                let shape = function.check_shape(shape, parent.block)?;
                let first = |geometry| FirstWave::Kernel(function.clone(), geometry);
                (shape, function.geometry(&shape).map(first))
            }
            Code::Task(code) => {
                let threads = code.threads_of(shape, parent.block)?;
                let first = (threads > 0).then(|| FirstWave::Task(code.clone(), threads));
                (code.shape(threads), first)
            }
        };
        parent.checks.run(function, &shape, &arguments)?;
        let mut packer = Packer::listing(function);
        usize::pack(0, &mut packer)?;
        S::pack(arguments, &mut packer)?;
        packer.check_writes(first.is_some())?;
        let (arguments, mut uses) = packer.into_kept();
        uses.extend(parent.module.used_by_tasks());
        if first.is_none() {
            uses.clear();
        }
        // CPU tasks may read `Atomic` slices, so no other operation may update them meanwhile.
        for atomic in uses.iter_mut().filter(|u| u.mode == Mode::Update) {
            atomic.mode = Mode::Modify;
        }
        let runtime = parent.descendants.has_handlers().then(Handle::try_current);
        Ok(Self {
            runtime: runtime.transpose().map_err(|_| Error::NoRuntime)?,
            descendants: parent.descendants.clone(),
            call_number: waits::next_call_number(),
            _module: parent.module.clone(),
            first,
            arguments,
            uses,
        })
    }

    pub(crate) fn name(&self) -> String {
        let first = self.first.as_ref();
        first
            .map_or(Kind::Parent.name(), |first| &first.function().name)
            .to_owned()
    }

    /// The memory that it will use.
    pub(crate) fn uses(&self) -> &[Use] {
        &self.uses
    }
}

impl Stream {
    /// Queues a kernel or a task that spawns, and resolves when all its descendants have finished.
    /// Later operations on the stream wait until then. So does other work on any memory that the
    /// parent may change, including [`Atomic`](crate::Atomic) slices.
    /// See [`Parent`] for an example.
    ///
    /// `shape` and `arguments` are as for [`launch`](Self::launch). For a task, `shape` is a
    /// number of threads, or exactly the shape that such a number results in.
    ///
    /// # Errors
    ///
    /// Those of [`launch`](Self::launch), and:
    ///
    /// - [`SpawnQueueFull`](Error::SpawnQueueFull) or [`SpawnTooDeep`](Error::SpawnTooDeep);
    /// - [`LaunchShape`](Error::LaunchShape) for a child with too many threads;
    /// - [`OutOfMemory`](Error::OutOfMemory) for the queue;
    /// - [`NoRuntime`](Error::NoRuntime) if the parent has CPU tasks, and this call is not made
    ///   within a tokio runtime, or that shuts down before they have run;
    /// - [`NoImplementation`](Error::NoImplementation) for a CPU task that has no Rust code;
    /// - a CPU task's [`ClosureFailed`](Error::ClosureFailed) or
    ///   [`ClosurePanicked`](Error::ClosurePanicked), [`Poisoned`](Error::Poisoned) if its work on
    ///   the parent's buffers failed, or [`Cycle`](Error::Cycle) if its work waits for the parent.
    ///
    /// After any of these no further task starts, and the parent's outputs are poisoned.
    ///
    /// # Cancelling
    ///
    /// Dropping the future detaches the launch. [`Op::abort`] also stops a launch that has begun,
    /// although it returns `false` then. The running wave and closures finish, and async CPU tasks
    /// are dropped. If any task was left, the launch fails with [`Cancelled`](Error::Cancelled).
    pub fn launch_parent<'a, S: Signature>(
        &self,
        parent: &'a Parent<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Op<()> {
        self.attempt(|| {
            let launch = PreparedParent::new(parent, shape, arguments)?;
            Ok(self.launch_prepared_parent(launch))
        })
    }

    pub(crate) fn launch_prepared_parent(&self, launch: PreparedParent) -> Op<()> {
        self.op(self.enqueue_parent(launch), ())
    }

    fn enqueue_parent(&self, launch: PreparedParent) -> Result<Arc<Completion>> {
        let mut request = Request::default();
        let Some(first) = launch.first else {
            return self.enqueue(request, Command::Marker);
        };
        let device = self.device().clone();
        (device.engine()).check_owns("kernel", first.function().engine())?;
        launch.uses.iter().for_each(|u| u.declare(&mut request));
        let guard = self.enter_nested();
        let has_cpu_tasks = launch.descendants.has_handlers();
        let name = Some(first.function().name.clone());
        let waves = Waves {
            device,
            first,
            arguments: launch.arguments,
            descendants: launch.descendants,
            runtime: launch.runtime,
            call_number: launch.call_number,
            uses: Vec::from_iter(launch.uses.iter().filter(|_| has_cpu_tasks).cloned()),
            outer: guard.as_ref().map(|guard| guard.nested().clone()),
        };
        // SAFETY: the code and the uses are on this device, and the uses are declared.
        let start = move |step| unsafe { waves.start(step) };
        let command = Command::host(HostStepKind::Library, Kind::Parent.into(), name, start);
        self.enqueue_with(guard, request, command)
    }
}
