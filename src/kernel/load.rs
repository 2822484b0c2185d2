//! Compiles and loads modules.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::{Module, Precompiled, aliases};
use crate::backend;
use crate::compile::{Source, TranslationUnit, cache};
use crate::completion::{Op, Promise};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::runtime::Engine;
use crate::sys::Workers;

static COMPILERS: LazyLock<Workers> =
    LazyLock::new(|| Workers::on_demand("hip-compile", MOST_COMPILERS));
/// Fixed, since counting the cores reads files, and this is first used on a caller's thread.
const MOST_COMPILERS: usize = 8;

impl Device {
    /// Compiles HIP or CUDA C++ and loads it, on another thread.
    ///
    /// None of the source's code runs until a kernel is launched. Its static constructors and
    /// destructors never do, and a kernel may not use a variable that would need one.
    ///
    /// A module that the [disk cache](crate::DeviceBuilder::cache_dir) holds is not compiled again.
    ///
    /// See [`Module`] for an example.
    ///
    /// # Errors
    ///
    /// As [`precompile`](Self::precompile), or the device's error.
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the work goes on and the module is unloaded again.
    pub fn compile(&self, source: impl Into<Source>) -> Op<Module> {
        let compile = self.compilation(source.into());
        // SAFETY: the image is this device's compiler's, and only this user can write to the cache.
        unsafe { self.load_from(|engine| compile(engine).map(Vec::from)) }
    }

    /// Compiles for this device's backend and architecture, to bytes that can be stored and
    /// [loaded](Self::load) with no compiler. Those for the CPU suit only this version of the
    /// library.
    ///
    /// # Errors
    ///
    /// [`Error::Compile`] with the compiler's log, [`Error::CompilerMissing`], [`Error::Io`] for a
    /// file that cannot be read, or [`Error::InvalidSetting`] for a mistake in the [`Source`].
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the compiler goes on, and the cache keeps its result.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let compiled = gpu.precompile("__global__ void nothing() {}").await?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("nothing.module");
    /// std::fs::write(&path, &compiled).unwrap();
    ///
    /// // SAFETY: both are our own source, compiled.
    /// let (from_file, from_memory) = unsafe { (gpu.load_file(path), gpu.load(compiled)) };
    /// assert_eq!(from_file.await?.kernel_names(), ["nothing"]);
    /// assert_eq!(from_memory.await?.kernel_names(), ["nothing"]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn precompile(&self, source: impl Into<Source>) -> Op<Precompiled> {
        let (engine, compile) = (self.engine().clone(), self.compilation(source.into()));
        Op::run_on(&COMPILERS, move || compile(&engine))
    }

    /// The slow work of turning `source` into an image.
    fn compilation(&self, source: Source) -> impl FnOnce(&Engine) -> Result<Precompiled> + use<> {
        let settings = self.0.cache.clone();
        move |engine| {
            let (backend, architecture) = (engine.info().id.backend(), &engine.info().architecture);
            let unit = TranslationUnit::prepare(&source, backend)?;
            let compiler = backend::compiler(backend);
            let compile = || engine.context().compile(&unit).map(aliases::attach);
            let bytes = cache::find_or_compile(&settings, compiler, architecture, &unit, compile)?;
            Ok(Precompiled::new(bytes, unit))
        }
    }

    /// Loads a precompiled module: what [`precompile`](Self::precompile) gave, an AMD code object
    /// or offload bundle, a cubin, a fatbin, or PTX.
    ///
    /// See [`precompile`](Self::precompile) for an example.
    ///
    /// # Safety
    ///
    /// The code must be trusted. Files that are cut off or made for another device are refused,
    /// but no driver defends itself against damaged or hostile code.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidModule`], or the device's error.
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the work goes on and the module is unloaded again.
    pub unsafe fn load(&self, image: impl Into<Vec<u8>>) -> Op<Module> {
        let image = image.into();
        // SAFETY: the caller's promise.
        unsafe { self.load_from(|_| Ok(image)) }
    }

    /// Reads a file, on another thread, and [loads](Self::load) it.
    ///
    /// See [`precompile`](Self::precompile) for an example.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load).
    ///
    /// # Errors
    ///
    /// [`Error::Io`], [`Error::InvalidModule`], or the device's error.
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the work goes on and the module is unloaded again.
    pub unsafe fn load_file(&self, path: impl Into<PathBuf>) -> Op<Module> {
        let path = path.into();
        // SAFETY: the caller's promise.
        unsafe { self.load_from(|_| std::fs::read(&path).map_err(|cause| Error::io(path, cause))) }
    }

    /// # Safety
    ///
    /// What `make_image` returns is trusted.
    unsafe fn load_from(
        &self,
        make_image: impl FnOnce(&Engine) -> Result<Vec<u8>> + Send + 'static,
    ) -> Op<Module> {
        Op::attempt(|| {
            self.0.group.check_open()?;
            let (promise, op) = Promise::new();
            let engine = self.engine().clone();
            COMPILERS.run(move || {
                let image = match make_image(&engine) {
                    Ok(image) => image,
                    Err(error) => return promise.keep(|| Err(error)),
                };
                // A load can wait for this device's kernels, so it gives up the compiler's thread.
                engine.clone().loader.run(move || {
                    promise.keep(|| {
                        let (image, instances) = aliases::detach(&image)?;
                        // SAFETY: the caller's promise.
                        let loaded = engine.stalling_call(|driver| unsafe { driver.load(image) });
                        Module::new(engine, loaded?, &instances)
                    });
                });
            });
            Ok(op)
        })
    }
}
