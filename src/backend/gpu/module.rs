//! Loads a module and resolves everything in it. Every function here needs the device bound.

use std::ffi::CString;
use std::ptr;

use super::abi::Status;
use super::abi::constants::{NOT_FOUND, STREAM_NON_BLOCKING};
use super::abi::types::Handle;
use super::runtime::{Runtime, Vendor};
use super::{kernel, printers, ptx};
use crate::backend::module::InitialValue;
use crate::backend::{DeviceInfo, GlobalSymbol, KernelSymbol, LoadedModule, RawModule};
use crate::compile::image::{self, Binary, Image, KernelEntry, Storage};
use crate::error::{Error, Result};

/// What a [`RawModule`] points to. Dropping it unloads the module.
struct Module {
    runtime: &'static Runtime,
    handle: Handle,
    /// HIP may keep a pointer to the image, and both drivers read ELF structures in place.
    image: Vec<u128>,
}

/// # Safety
///
/// The code in `bytes` is trusted.
pub(super) unsafe fn load(
    runtime: &'static Runtime,
    info: &DeviceInfo,
    bytes: &[u8],
) -> Result<LoadedModule> {
    let inspect = |bytes| image::inspect(runtime.backend, &info.architecture, bytes);
    let cubin;
    let mut usage_in_ptx = None;
    let mut image = inspect(bytes)?;
    if let (Image::Ptx(text), Vendor::Cuda(cuda, _)) = (&image, &runtime.vendor) {
        cubin = ptx::assemble(runtime, cuda, text)?;
        usage_in_ptx = Some(image::usage_in_ptx(text));
        image = inspect(&cubin)?;
    }
    let Image::Binary(mut binary) = image else {
        return Err(Error::invalid_module("it is PTX, which only CUDA can load"));
    };
    if let Some(better) = usage_in_ptx {
        binary.usage.refine(&better);
    }

    let module = Module::load(runtime, &binary)?;
    let kernels = (binary.kernels.into_iter())
        .map(|entry| module.kernel(entry, info))
        .collect::<Result<_>>()?;
    let globals = (binary.globals.into_iter())
        .filter_map(|symbol| module.global(symbol).transpose())
        .collect::<Result<_>>()?;
    let initial_values = module.initial_values(binary.storage)?;
    Ok(LoadedModule {
        handle: RawModule(Box::into_raw(Box::new(module)).expose_provenance()),
        kernels,
        globals,
        usage: binary.usage,
        initial_values: initial_values.filter(|_| binary.unexported.is_empty()),
    })
}

/// # Safety
///
/// The module came from [`load`], is unloaded once, and has no kernel pending.
pub(super) unsafe fn unload(module: RawModule) {
    // SAFETY: the handle is the address of the box that `load` leaked.
    drop(unsafe { Box::<Module>::from_raw(ptr::with_exposed_provenance_mut(module.0)) });
}

impl Module {
    fn load(runtime: &'static Runtime, binary: &Binary<'_>) -> Result<Self> {
        let image: Vec<u128> = bytemuck::pod_collect_to_vec(&binary.elf);
        let mut handle = 0;
        // SAFETY: the image is whole, so the driver, which is told no length, stays within it.
        unsafe { runtime.api.module_load(&mut handle, image.as_ptr().cast()) }
            .map_err(|failure| runtime.load_error(failure, binary.elf.len()))?;
        Ok(Self {
            runtime,
            handle,
            image,
        })
    }

    fn kernel(&self, entry: KernelEntry, info: &DeviceInfo) -> Result<KernelSymbol> {
        let api = &self.runtime.api;
        let name = c_name(&entry.symbol)?;
        let mut function = 0;
        // SAFETY: the module is loaded, and the pointers are to locals.
        self.check(unsafe { api.module_function(&mut function, self.handle, name.as_ptr()) })?;
        if entry.prints {
            printers::add(function, self.handle);
        }
        // Before CUDA 12.4, and on HIP, looking a function up is all that can be done to load it.
        if let Vendor::Cuda(_, Some(cuda)) = &self.runtime.vendor {
            // SAFETY: the function's module is loaded.
            self.check(unsafe { cuda.function_load(function) })?;
        }
        // SAFETY: the function's module is loaded.
        unsafe { kernel::prepare(self.runtime, function, entry, &info.limits) }
    }

    /// Gives `None` for a variable that the driver keeps to itself.
    fn global(&self, symbol: String) -> Result<Option<GlobalSymbol>> {
        let api = &self.runtime.api;
        let name = c_name(&symbol)?;
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is loaded, and the pointers are to locals.
        match unsafe { api.module_global(&mut address, &mut bytes, self.handle, name.as_ptr()) } {
            Err(failure) if failure.code == NOT_FOUND => return Ok(None),
            status => self.check(status)?,
        }
        Ok(Some(GlobalSymbol {
            symbol,
            address,
            bytes,
        }))
    }

    /// Reads the values from the device, since they may hold addresses that only the driver knows.
    fn initial_values(&self, storage: Vec<Storage>) -> Result<Option<Vec<InitialValue>>> {
        let mut values = Vec::new();
        for variable in storage {
            let Some(GlobalSymbol { address, bytes, .. }) = self.global(variable.symbol)? else {
                return Ok(None);
            };
            values.extend((bytes > 0).then(|| InitialValue {
                address,
                bytes,
                contents: (!variable.starts_as_zeros).then(|| vec![0; bytes]),
            }));
        }
        if values.iter().any(|value| value.contents.is_some()) {
            self.download(&mut values)?;
        }
        Ok(Some(values))
    }

    fn download(&self, values: &mut [InitialValue]) -> Result<()> {
        let (api, mut stream) = (&self.runtime.api, 0);
        // The default stream would wait for other libraries' streams, and end their captures.
        // SAFETY: the pointer is to a local.
        self.check(unsafe { api.stream_create(&mut stream, STREAM_NON_BLOCKING, 0) })?;
        let copied = values.iter_mut().try_for_each(|value| {
            let Some(contents) = &mut value.contents else {
                return Ok(());
            };
            let to = contents.as_mut_ptr().cast();
            // SAFETY: both sides have `bytes`, and the stream is waited for below.
            unsafe { api.copy_to_host(to, value.address, value.bytes, stream) }
        });
        // SAFETY: the stream is ours.
        let finished = unsafe { api.stream_synchronize(stream) };
        // SAFETY: the stream is ours, and is not used again.
        self.runtime
            .log_failure(unsafe { api.stream_destroy(stream) });
        if finished.is_err() {
            // A copy may still be writing them.
            (values.iter_mut()).for_each(|value| std::mem::forget(value.contents.take()));
        }
        self.check(copied.and(finished))
    }

    fn check(&self, status: Status) -> Result<()> {
        status.map_err(|failure| self.runtime.load_error(failure, size_of_val(&*self.image)))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        printers::forget(self.handle);
        // SAFETY: the module is loaded, and none of its kernels is pending.
        let status = unsafe { self.runtime.api.module_unload(self.handle) };
        self.runtime.log_failure(status);
        if status.is_err() {
            // The driver may still point into it.
            std::mem::take(&mut self.image).leak();
        }
    }
}

fn c_name(symbol: &str) -> Result<CString> {
    CString::new(symbol)
        .map_err(|_| Error::invalid_module(format!("the symbol {symbol:?} holds a null byte")))
}
