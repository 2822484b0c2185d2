//! The handle that a task is submitted through.

use std::fmt;
use std::sync::Arc;

use super::TaskCode;
use crate::error::Result;
use crate::kernel::{Checks, Module, Packer, Shape, Signature, TaskEntry};

/// A device function that runs many to a launch, bound to a [`Signature`].
///
/// It comes from [`Module::task`]. Clones are cheap, and keep the module loaded.
///
/// `ASYNC_HIP_TASK(name, block, parameters...)` begins one. Given at most `block` threads, it is
/// one block of exactly that many. Given more, it is as many whole blocks as hold them.
///
/// `blockIdx`, `blockDim` and `gridDim` are the task's own, also in the functions that it calls
/// and in cooperative groups. It has barriers and static shared memory, of which the library takes
/// about 2 KiB. As in a kernel, a thread that has returned holds up no barrier.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// use async_hip::Out;
///
/// let module = gpu.compile(r#"
///     #include <async_hip/tasks.h>
///     ASYNC_HIP_TASK(scale, 64, float* data, size_t len, float factor) {
///         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < len) data[i] *= factor;
///     }"#).await?;
/// assert_eq!(module.task_names(), ["scale"]);
/// // SAFETY: `scale` stays within `data`, for any number of threads.
/// let scale = unsafe { module.task::<(Out<[f32]>, f32)>("scale")? }
///     .with_check(|_, (_, factor)| match factor.is_finite() {
///         true => Ok(()),
///         false => Err("the factor is not finite".into()),
///     });
/// assert_eq!((scale.name(), scale.block()), ("scale", 64));
///
/// let mut data = gpu.stream().zeros(1).await?;
/// assert!(gpu.stream().submit(&scale, 1, (&mut data, f32::NAN)).await.is_err());
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct Task<S: Signature> {
    pub(crate) code: Arc<TaskCode>,
    checks: Checks<S>,
    _module: Module,
}

impl Module {
    /// The names of its tasks, sorted. CPU tasks are not among them. See [`Task`] for an example.
    pub fn task_names(&self) -> Vec<String> {
        self.task_entries().names(TaskEntry::Probe)
    }

    /// Binds a task to a [`Signature`], which is checked as a kernel's is. See [`Task`] for an
    /// example.
    ///
    /// # Safety
    ///
    /// As for [`kernel`](Self::kernel), with every number of threads that the handle accepts.
    ///
    /// # Errors
    ///
    /// [`UnknownTask`](crate::Error::UnknownTask), [`LaunchShape`](crate::Error::LaunchShape) if
    /// its block is too large for the device, or [`Signature`](crate::Error::Signature), also for
    /// a task that takes a `Spawner`.
    pub unsafe fn task<S: Signature>(&self, name: &str) -> Result<Task<S>> {
        let code = TaskCode::find(self, name)?;
        code.function().check_signature::<S>()?;
        Ok(Task {
            code: Arc::new(code),
            checks: Checks::default(),
            _module: self.clone(),
        })
    }
}

impl<S: Signature> Task<S> {
    /// Its name in the source, with its namespaces.
    pub fn name(&self) -> &str {
        &self.code.function().name
    }

    /// The most threads that one of its blocks has, as the source says.
    pub fn block(&self) -> usize {
        self.code.block as usize
    }

    /// Adds a check that runs before each submission, on the grid and the block that the task
    /// would see. Its error refuses the task, as [`CheckFailed`](crate::Error::CheckFailed).
    /// Earlier checks stay.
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

    /// Checks a submission and packs its arguments. Returns the number of threads.
    #[inline]
    pub(crate) fn prepare<'a>(
        &'a self,
        threads: usize,
        arguments: S::Args<'a>,
        packer: &mut Packer<'a>,
    ) -> Result<u32> {
        let threads = self.code.check_threads(threads)?;
        if !self.checks.is_empty() {
            let shape = self.code.shape(threads);
            self.checks.run(self.code.function(), &shape, &arguments)?;
        }
        S::pack(arguments, packer)?;
        packer.check_writes(threads > 0)?;
        Ok(threads)
    }
}

impl<S: Signature> Clone for Task<S> {
    fn clone(&self) -> Self {
        Self {
            code: self.code.clone(),
            checks: self.checks.clone(),
            _module: self._module.clone(),
        }
    }
}

impl<S: Signature> fmt::Debug for Task<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Task").field(&self.name()).finish()
    }
}
