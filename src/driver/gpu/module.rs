//! Loads a module and resolves everything in it. Every function here needs the device bound.

use std::ffi::CString;
use std::ptr;

use super::abi::Status;
use super::abi::constants::NOT_FOUND;
use super::abi::types::Handle;
use super::image::{self, Binary, GlobalEntry, Image, KernelEntry};
use super::runtime::{Runtime, Vendor};
use super::{kernel, ptx};
use crate::driver::{DeviceInfo, GlobalSymbol, KernelSymbol, LoadedModule, RawModule};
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
    let mut image = inspect(bytes)?;
    if let (Image::Ptx(text), Vendor::Cuda(cuda, _)) = (&image, &runtime.vendor) {
        cubin = ptx::assemble(runtime, cuda, text)?;
        image = inspect(&cubin)?;
    }
    let Image::Binary(binary) = image else {
        return Err(Error::invalid_module("it is PTX, which only CUDA can load"));
    };

    let module = Module::load(runtime, &binary)?;
    let kernels = (binary.kernels.into_iter())
        .map(|entry| module.kernel(entry, info))
        .collect::<Result<_>>()?;
    let globals = (binary.globals.into_iter())
        .filter_map(|entry| module.global(entry).transpose())
        .collect::<Result<_>>()?;
    Ok(LoadedModule {
        handle: RawModule(Box::into_raw(Box::new(module)).expose_provenance()),
        kernels,
        globals,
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
        // Before CUDA 12.4, and on HIP, looking a function up is all that can be done to load it.
        if let Vendor::Cuda(_, Some(cuda)) = &self.runtime.vendor {
            // SAFETY: the function's module is loaded.
            self.check(unsafe { cuda.function_load(function) })?;
        }
        // SAFETY: the function's module is loaded.
        unsafe { kernel::prepare(self.runtime, function, entry, &info.limits) }
    }

    /// Gives `None` for a variable that the driver keeps to itself.
    fn global(&self, entry: GlobalEntry) -> Result<Option<GlobalSymbol>> {
        let api = &self.runtime.api;
        let name = c_name(&entry.symbol)?;
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is loaded, and the pointers are to locals.
        match unsafe { api.module_global(&mut address, &mut bytes, self.handle, name.as_ptr()) } {
            Err(failure) if failure.code == NOT_FOUND => return Ok(None),
            status => self.check(status)?,
        }
        Ok(Some(GlobalSymbol {
            symbol: entry.symbol,
            address,
            bytes,
            access: entry.access,
        }))
    }

    fn check(&self, status: Status) -> Result<()> {
        status.map_err(|failure| self.runtime.load_error(failure, size_of_val(&*self.image)))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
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
