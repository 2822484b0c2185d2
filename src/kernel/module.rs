//! A loaded module, in which kernels and globals are looked up.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::function::Accesses;
use super::loaded::Loaded;
use super::names::{self, Name};
use super::variables::Variables;
use super::{Function, Global, Kernel, Signature, TaskEntries, TaskEntry, UntypedKernel};
use crate::backend::{DeviceId, InitialValue, LoadedModule};
use crate::compile::Instance;
use crate::completion::{Completion, Op};
use crate::error::{Error, Result};
use crate::memory::{Allocation, Backing, Region, Use};
use crate::runtime::Engine;
use crate::sys;

/// Kernels and globals, loaded on one device.
///
/// Clones are cheap. It is unloaded, in the background, once its handles, its kernels and its
/// globals are dropped and its launches have finished.
///
/// Loading waits, on NVIDIA GPUs, until no kernel is running, and holds up new work meanwhile.
/// No call blocks, but a service should load its modules before it takes requests.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let module = gpu.compile("__device__ int limit; __global__ void nothing() {}").await?;
/// assert_eq!(module.kernel_names(), ["nothing"]);
/// assert_eq!(module.global_names(), ["limit"]);
/// assert_eq!(module.device_id(), gpu.id());
///
/// let kernel = module.untyped_kernel("nothing")?;
/// assert!(module.clone().unload().await.is_err());
/// drop(kernel);
/// module.unload().await?;
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Module(Arc<Contents>);

struct Contents {
    device: DeviceId,
    kernels: Vec<(Name, Arc<Function>)>,
    task_entries: TaskEntries,
    globals: Vec<(Name, Region)>,
    /// Covers every variable.
    memory: Region,
    used_by_tasks: Accesses,
    initial_values: Option<Arc<[InitialValue]>>,
    loaded: Arc<Loaded>,
}

impl Module {
    pub(super) fn new(
        engine: Arc<Engine>,
        module: LoadedModule,
        instances: &[Instance],
    ) -> Result<Self> {
        let loaded = Arc::new(Loaded {
            engine: engine.clone(),
            handle: module.handle,
            unloaded: Arc::new(Completion::begun()),
        });
        let device = engine.info().id;
        let backing = Backing::Module {
            _module: loaded.clone(),
        };
        let memory = Allocation::whole(engine, backing, usize::MAX);

        let variables = Variables::new(&memory, &module.usage, &module.kernels, &module.globals);

        let (mut kernels, mut task_entries) = (Vec::new(), TaskEntries::default());
        let has_task_code = TaskEntry::are_among(&module.kernels)?;
        for (position, symbol) in module.kernels.into_iter().enumerate() {
            let name = Name::of(&symbol.symbol).with_aliases(instances);
            let function = |name| {
                Arc::new(Function::new(
                    name,
                    symbol,
                    memory.clone(),
                    variables.of_kernel(position),
                    has_task_code,
                ))
            };
            match TaskEntry::of(&name.plain) {
                Some((entry, task)) => task_entries.add(entry, function(task)),
                None => {
                    let function = function(name.plain.clone());
                    kernels.push((name, function));
                }
            }
        }
        let globals = module.globals.iter().map(|global| {
            let region = memory.part(global.address..global.address + global.bytes);
            (Name::of(&global.symbol), region)
        });
        Ok(Self(Arc::new(Contents {
            device,
            kernels,
            task_entries,
            globals: globals.collect(),
            used_by_tasks: variables.of_tasks(),
            initial_values: module.initial_values.map(Arc::from),
            memory,
            loaded,
        })))
    }

    pub(crate) fn task_entries(&self) -> &TaskEntries {
        &self.0.task_entries
    }

    pub(crate) fn memory(&self) -> &Region {
        &self.0.memory
    }

    /// The variables that any of its tasks reaches. A parent may spawn them all.
    pub(crate) fn used_by_tasks(&self) -> impl Iterator<Item = Use> {
        let accesses = self.0.used_by_tasks.iter();
        accesses.map(|(region, mode)| Use::new(region, *mode))
    }

    pub(crate) fn initial_values(&self) -> Result<&Arc<[InitialValue]>> {
        self.0.initial_values.as_ref().ok_or_else(|| {
            Error::invalid_module(
                "it has a static variable that the driver cannot find, and so cannot be reset; \
                 load it again, or compile it with this library",
            )
        })
    }

    /// The device that it is loaded on.
    pub fn device_id(&self) -> DeviceId {
        self.0.device
    }

    /// The names of its kernels, sorted.
    pub fn kernel_names(&self) -> Vec<String> {
        names::unambiguous(&self.0.kernels)
    }

    /// The names of its `__device__` and `__constant__` variables, sorted.
    pub fn global_names(&self) -> Vec<String> {
        names::unambiguous(&self.0.globals)
    }

    /// Binds a kernel to a [`Signature`], after which launching it is safe.
    ///
    /// `name` is the name in the source, with or without its namespaces, or the mangled symbol.
    /// A template's [instance](crate::Source::instantiate) has its arguments too: `tile<float, 16>`.
    /// The number and sizes of the parameters are checked against the module, and their types too,
    /// unless the kernel is `extern "C"`. Signedness and `const` are not compared.
    ///
    /// See [`Kernel`] for an example.
    ///
    /// # Safety
    ///
    /// For **every** argument and shape that the handle is launched with, and **every value of the
    /// module's variables** that safe code can bring about, the kernel must:
    ///
    /// - touch no memory but the slices that it is given and its own (shared, private and the
    ///   module's globals), and stay within their bounds;
    /// - only read an [`In`](crate::In), and change an [`Atomic`](crate::Atomic) only with atomics;
    /// - write every element of a [`WriteOnly`](crate::WriteOnly), and read none before writing it.
    ///
    /// Whoever has the module can write any bytes to a [`Global`], `__constant__` ones included, and
    /// can [reset](crate::Stream::reset_globals) all its variables. So a kernel that takes an index,
    /// a length or a pointer from one must check it, unless you keep the module and its globals from
    /// other code.
    ///
    /// Where this holds only for some arguments or shapes, narrow the handle with [`Kernel::with_block`] and
    /// [`Kernel::with_check`] before other code gets it. For kernels that take bare pointers there
    /// is [`untyped_kernel`](Self::untyped_kernel).
    ///
    /// # Errors
    ///
    /// [`Error::UnknownKernel`] or [`Error::Signature`].
    pub unsafe fn kernel<S: Signature>(&self, name: &str) -> Result<Kernel<S>> {
        Kernel::bind(self.untyped_kernel(name)?)
    }

    /// Looks up a kernel for [`Stream::launch_untyped`](crate::Stream::launch_untyped).
    ///
    /// # Errors
    ///
    /// [`Error::UnknownKernel`].
    pub fn untyped_kernel(&self, name: &str) -> Result<UntypedKernel> {
        match names::find(&self.0.kernels, name) {
            Ok(function) => Ok(UntypedKernel::new(function.clone(), self.0.clone())),
            Err(known) => Err(Error::UnknownKernel {
                name: name.to_owned(),
                is_task: self.task_entries().find(TaskEntry::Probe, name).is_ok(),
                known,
            }),
        }
    }

    /// Looks up a `__device__` or `__constant__` variable, as one or more `T`.
    ///
    /// See [`Global`] for an example.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownGlobal`], or [`Error::Signature`] if its size or alignment does not suit
    /// `T`.
    pub fn global<T: Pod>(&self, name: &str) -> Result<Global<T>> {
        match names::find(&self.0.globals, name) {
            Ok(region) => Global::new(name, region.clone(), self.0.clone()),
            Err(known) => Err(Error::UnknownGlobal {
                name: name.to_owned(),
                known,
            }),
        }
    }

    /// Drops this handle, and resolves when the module's pending work has finished and the driver
    /// has unloaded it.
    ///
    /// # Errors
    ///
    /// [`Error::ModuleInUse`] if clones, kernels or globals of it remain: they go on working,
    /// and it is unloaded in the background after the last of them.
    ///
    /// # Cancelling
    ///
    /// The module is unloaded even if the future is dropped.
    pub fn unload(self) -> Op<()> {
        let unloaded = sys::check_not_forked().and_then(|()| match Arc::try_unwrap(self.0) {
            Ok(contents) => Ok(contents.loaded.unloaded.clone()),
            Err(shared) => Err(Error::ModuleInUse {
                handles: Arc::strong_count(&shared) - 1,
            }),
        });
        Op::new(unloaded, ())
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("device", &self.device_id())
            .field("kernels", &self.kernel_names())
            .field("tasks", &self.task_entries().names(TaskEntry::Probe))
            .field("globals", &self.global_names())
            .finish()
    }
}
