//! The handle of a kernel or a task that spawns.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use super::catalogue::Catalogue;
use super::handler::{Handler, Handlers, Values};
use crate::error::{Error, Result};
use crate::kernel::{Checks, Dim3, Function, Module, Shape, Signature, TaskEntry};
use crate::task::TaskCode;

const DEFAULT_QUEUE_BYTES: usize = 16 << 20;
const DEFAULT_DEPTH_LIMIT: usize = 10_000;

/// A kernel or a task that spawns tasks from the device, bound to a [`Signature`], for
/// [`Stream::launch_parent`](crate::Stream::launch_parent).
///
/// It comes from [`Module::parent`]. Clones are cheap, and keep the module loaded.
///
/// Its first parameter is an `async_hip::Spawner`, which the signature leaves out. Any thread may
/// call `spawner.spawn(task, threads, arguments...)` with a [`Task`](crate::Task) of the module, or
/// `spawner.spawn(cpu_task, arguments...)`. A task that takes a spawner is given one.
///
/// Tasks run in *waves*. When a wave has finished, the CPU tasks that it spawned run first. Then
/// the GPU tasks that it spawned run side by side, as the next wave. So a child sees everything
/// that earlier waves wrote, and no task can wait for its own child.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// # let stream = gpu.stream();
/// use async_hip::Atomic;
///
/// let module = gpu.compile(r#"
///     #include <async_hip/tasks.h>
///     ASYNC_HIP_TASK(split, 1, async_hip::Spawner spawner, int* leaves, size_t len, int n) {
///         if (n > 1) {
///             spawner.spawn(split, 1, leaves, len, n / 2);
///             spawner.spawn(split, 1, leaves, len, n - n / 2);
///         } else if (len > 0) {
///             atomicAdd(leaves, 1);
///         }
///     }"#).await?;
/// // SAFETY: `split` and its descendants only add to `leaves`, within its bounds.
/// let split = unsafe { module.parent::<(Atomic<[i32]>, i32)>("split")? }
///     .with_queue_bytes(1 << 20)
///     .with_depth_limit(32)
///     .with_block(1)
///     .with_check(|_, &(_, n)| if n > 0 { Ok(()) } else { Err("nothing to split".into()) });
/// assert_eq!(split.name(), "split");
///
/// let leaves = stream.zeros(1).await?;
/// stream.launch_parent(&split, 1, (&leaves, 1000)).await?;
/// assert_eq!(stream.download(&leaves).await?, [1000]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct Parent<S: Signature> {
    pub(super) code: Code,
    pub(super) block: Option<Dim3>,
    pub(super) checks: Checks<S>,
    pub(super) descendants: Descendants,
    pub(super) module: Module,
}

#[derive(Clone)]
pub(super) enum Code {
    Kernel(Arc<Function>),
    Task(Arc<TaskCode>),
}

impl Code {
    pub(super) fn function(&self) -> &Function {
        match self {
            Self::Kernel(function) => function,
            Self::Task(code) => code.function(),
        }
    }
}

/// What a parent may spawn, and how much.
#[derive(Clone)]
pub(super) struct Descendants {
    pub catalogue: Arc<Catalogue>,
    pub handlers: Handlers,
    pub queue_bytes: usize,
    pub depth_limit: usize,
}

impl Descendants {
    pub(super) fn has_handlers(&self) -> bool {
        self.handlers.iter().any(Option::is_some)
    }
}

impl Module {
    /// Binds a kernel or a task whose first parameter is an `async_hip::Spawner` to a [`Signature`]
    /// of its other parameters. See [`Parent`] for an example.
    ///
    /// # Safety
    ///
    /// The promise of [`kernel`](Self::kernel) must hold for the parent and all its GPU descendants
    /// together, whatever CPU tasks write to its buffers between waves. No child may be given a
    /// pointer to shared or private memory, and no spawner may be kept for another launch.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownKernel`], or [`Error::Signature`], also if two of the module's tasks have
    /// the same name in different namespaces. Those of [`task`](Self::task) for any of its tasks.
    pub unsafe fn parent<S: Signature>(&self, name: &str) -> Result<Parent<S>> {
        let code = match self.untyped_kernel(name) {
            Ok(kernel) => Code::Kernel(kernel.function),
            Err(_) if self.task_entries().find(TaskEntry::Probe, name).is_ok() => {
                Code::Task(Arc::new(TaskCode::find(self, name)?))
            }
            Err(_) => {
                return Err(Error::UnknownKernel {
                    name: name.to_owned(),
                    known: [self.kernel_names(), self.task_names()].concat(),
                    is_task: false,
                });
            }
        };
        code.function().check_signature_after_spawner::<S>()?;
        let catalogue = Catalogue::of(self)?;
        Ok(Parent {
            code,
            block: None,
            checks: Checks::default(),
            descendants: Descendants {
                handlers: Arc::new(vec![None; catalogue.cpu.len()]),
                catalogue: Arc::new(catalogue),
                queue_bytes: DEFAULT_QUEUE_BYTES,
                depth_limit: DEFAULT_DEPTH_LIMIT,
            },
            module: self.clone(),
        })
    }
}

impl<S: Signature> Parent<S> {
    /// Its name in the source, with its namespaces.
    pub fn name(&self) -> &str {
        &self.code.function().name
    }

    /// Sets how much one wave may spawn, 16 MiB by default. A task takes 8 bytes and its arguments,
    /// rounded up to 16. A wave that spawns more fails with [`Error::SpawnQueueFull`].
    ///
    /// Each launch has that much device memory while it runs.
    #[must_use]
    pub fn with_queue_bytes(mut self, bytes: usize) -> Self {
        self.descendants.queue_bytes = bytes;
        self
    }

    /// Sets how many generations may follow the parent, 10,000 by default. A launch that goes
    /// deeper fails with [`Error::SpawnTooDeep`].
    #[must_use]
    pub fn with_depth_limit(mut self, generations: usize) -> Self {
        self.descendants.depth_limit = generations;
        self
    }

    /// Fixes the parent's own block, as [`Kernel::with_block`](crate::Kernel::with_block) does.
    #[must_use]
    pub fn with_block(mut self, block: impl Into<Dim3>) -> Self {
        self.checks.fix_block(&mut self.block, block.into());
        self
    }

    /// Adds a check that runs before each launch, as
    /// [`Kernel::with_check`](crate::Kernel::with_check) does. It does not see descendants.
    #[must_use]
    pub fn with_check(
        mut self,
        check: impl for<'a> Fn(&Shape, &S::Args<'a>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.checks.add(check);
        self
    }

    /// Adds a check in place, as [`with_check`](Self::with_check) does. See
    /// [`Kernel::add_check`](crate::Kernel::add_check) for an example.
    pub fn add_check(
        &mut self,
        check: impl for<'a> Fn(&Shape, &S::Args<'a>) -> Result<(), String> + Send + Sync + 'static,
    ) {
        self.checks.add(check);
    }

    /// Makes `closure` the code of the CPU task that `ASYNC_HIP_CPU_TASK(name, parameters...)`
    /// declares, in place of any earlier code.
    ///
    /// It runs on the blocking pool of the tokio runtime in which the parent is launched, on up to
    /// one thread for each core. If it fails or panics, the parent fails. It may queue more work,
    /// as [`with_async`](Self::with_async) describes. A running closure cannot be stopped.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownTask`], or [`Error::Signature`] if `V` differs from its parameters.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> async_hip::Result<()> {
    /// # let gpu = async_hip::Device::best().await?;
    /// let module = gpu.compile(r#"
    ///     #include <async_hip/tasks.h>
    ///     ASYNC_HIP_CPU_TASK(found, unsigned root);
    ///     __global__ void search(async_hip::Spawner spawner, unsigned square) {
    ///         unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    ///         if (i * i == square) spawner.spawn(found, i);
    ///     }"#).await?;
    ///
    /// let (sender, roots) = std::sync::mpsc::channel();
    /// // SAFETY: `search` touches no memory.
    /// let search = unsafe { module.parent::<(u32,)>("search")? }
    ///     .with_closure("found", move |(root,): (u32,)| Ok(sender.send(root)?))?;
    /// gpu.stream().launch_parent(&search, 1000, (144,)).await?;
    /// assert_eq!(Vec::from_iter(roots.try_iter()), [12]);
    /// # Ok(()) }
    /// ```
    pub fn with_closure<V: Values>(
        self,
        name: &str,
        closure: impl Fn(V) -> Result<(), Box<dyn StdError + Send + Sync>> + Send + Sync + 'static,
    ) -> Result<Self> {
        self.with_handler::<V>(name, |probe| Handler::closure(probe, closure))
    }

    /// Like [`with_closure`](Self::with_closure), for an async function. It runs in a task of the
    /// runtime, up to 256 of a wave at once, and is dropped if the parent fails or is cancelled.
    ///
    /// Work that a CPU task queues is part of the parent, whether or not the task awaits it. That
    /// work may use the parent's buffers and module. It then runs after the wave that spawned the
    /// task, and before the next wave. To queue such work from another tokio task, give that task
    /// a stream or a scope that the CPU task has made.
    ///
    /// The work is refused with [`Error::ReadOnlyInParent`] if it would change memory that the
    /// parent only reads, and with [`Error::Cycle`] if it is queued on the parent's own stream.
    /// The parent fails with [`Error::Cycle`] if a CPU task or its work waits for the parent,
    /// directly or through other work.
    ///
    /// # Errors
    ///
    /// As for [`with_closure`](Self::with_closure).
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> async_hip::Result<()> {
    /// # let gpu = async_hip::Device::best().await?;
    /// use std::sync::Arc;
    ///
    /// let module = gpu.compile(r#"
    ///     #include <async_hip/tasks.h>
    ///     ASYNC_HIP_CPU_TASK(inspect, int expected);
    ///     ASYNC_HIP_TASK(count, 1, async_hip::Spawner spawner, int* total, size_t len) {
    ///         if (len == 0) return;
    ///         int now = atomicAdd(total, 1) + 1;
    ///         spawner.spawn(inspect, now);
    ///         if (now < 3) spawner.spawn(count, 1, total, len);
    ///     }"#).await?;
    ///
    /// let total = Arc::new(gpu.stream().zeros::<i32>(1).await?);
    /// let (device, seen) = (gpu.clone(), total.clone());
    /// // SAFETY: `count` only adds to `total`, within its bounds.
    /// let count = unsafe { module.parent::<(async_hip::Atomic<[i32]>,)>("count")? }
    ///     .with_async("inspect", move |(expected,): (i32,)| {
    ///         let download = device.stream().download(&seen);
    ///         async move {
    ///             assert_eq!(download.await?, [expected]);
    ///             Ok(())
    ///         }
    ///     })?;
    /// gpu.stream().launch_parent(&count, 1, (&total,)).await?;
    /// # Ok(()) }
    /// ```
    pub fn with_async<V: Values, F>(
        self,
        name: &str,
        function: impl Fn(V) -> F + Send + Sync + 'static,
    ) -> Result<Self>
    where
        F: Future<Output = Result<(), Box<dyn StdError + Send + Sync>>> + Send + 'static,
    {
        self.with_handler::<V>(name, |probe| Handler::future(probe, function))
    }

    fn with_handler<V: Values>(
        mut self,
        name: &str,
        handler: impl FnOnce(Arc<Function>) -> Handler,
    ) -> Result<Self> {
        let probe = self.module.task_entries().find(TaskEntry::CpuProbe, name);
        let probe = probe.map_err(|known| Error::UnknownTask {
            name: name.to_owned(),
            known,
            is_kernel: false,
        })?;
        probe.check_signature::<V>()?;
        let mut probes = self.descendants.catalogue.cpu.iter();
        let index = probes.position(|each| Arc::ptr_eq(each, probe));
        let index = index.expect("the catalogue has all of the module's CPU tasks");
        Arc::make_mut(&mut self.descendants.handlers)[index] = Some(handler(probe.clone()));
        Ok(self)
    }
}

impl<S: Signature> Clone for Parent<S> {
    fn clone(&self) -> Self {
        Self {
            code: self.code.clone(),
            block: self.block,
            checks: self.checks.clone(),
            descendants: self.descendants.clone(),
            module: self.module.clone(),
        }
    }
}

impl<S: Signature> fmt::Debug for Parent<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Parent").field(&self.name()).finish()
    }
}
