//! Loads a module's shared library, and reads its table of kernels and globals.

use std::error::Error as _;
use std::ffi::{CStr, c_char};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::slice;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::machine::LIMITS;
use super::writable;
use crate::backend::{GlobalSymbol, KernelSymbol, LoadedModule, RawFunction, RawModule};
use crate::compile::cpu::{abi, image};
use crate::compile::metadata::Usage;
use crate::compile::{Parameter, ParameterKind};
use crate::error::{Error, Result};

/// # Safety
/// The code in an intact image is trusted.
pub(super) unsafe fn load(image: &[u8]) -> Result<LoadedModule> {
    let (bytes, usage) = Usage::detach(image::unseal(image)?)?;
    let mut usage = usage.ok_or_else(|| {
        Error::invalid_module("this CPU module has no list of variables; compile it again")
    })?;
    let layout = writable::Layout::of(bytes)?;
    let file = file_in_memory(bytes).map_err(|cause| Error::io("memfd:async-hip", cause))?;
    let path = unique_path(&file).map_err(|cause| Error::io("/proc/self", cause))?;
    // SAFETY: the compiler has taken out all that the loader would run.
    let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }.map_err(refused)?;
    // SAFETY: the compiler of this ABI version gave the symbol this type.
    let table = unsafe { library.get::<*const abi::Module>(abi::MODULE_SYMBOL) };
    let table = *table.map_err(refused)?;
    // SAFETY: the table and all that it points to are constants of the library, which is open.
    let (kernels, globals) = unsafe {
        let kernels = slice::from_raw_parts((*table).kernels, (*table).kernel_count);
        let globals = slice::from_raw_parts((*table).globals, (*table).global_count);
        for global in globals {
            let symbol = read_string(global.symbol);
            if let Some(own) = usage.variables.iter_mut().find(|v| v.symbol == symbol) {
                own.may_hold_address = global.may_hold_address;
            }
        }
        (
            kernels.iter().map(|kernel| read_kernel(kernel)).collect(),
            globals.iter().map(|global| read_global(global)).collect(),
        )
    };
    // SAFETY: the table is that library's, and none of its kernels has run.
    let mut initial_values = unsafe { layout.initial_values(table.cast()) };
    initial_values.retain(|_| !usage.variables.is_empty());
    Ok(LoadedModule {
        handle: RawModule(library.into_raw().expose_provenance()),
        kernels,
        globals,
        usage,
        initial_values: Some(initial_values),
    })
}

/// # Safety
/// `module` came from [`load`], and nothing uses its kernels or globals any more.
pub(super) unsafe fn unload(module: RawModule) {
    // SAFETY: the caller's promise.
    drop(unsafe { Library::from_raw(std::ptr::with_exposed_provenance_mut(module.0)) });
}

fn refused(error: libloading::Error) -> Error {
    let detail = error.source().unwrap_or(&error);
    Error::invalid_module(format!("the system's loader refused it: {detail}"))
}

/// Unlike a temporary file, this works where the disk is read-only or mounted `noexec`.
fn file_in_memory(bytes: &[u8]) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"async-hip".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is open, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    Ok(file)
}

/// A path to `file` that no loaded library has.
///
/// For a path that it has seen, the loader returns the library that it already has, and descriptor
/// numbers are reused. So we encode the file's inode number in redundant components of the path.
fn unique_path(file: &File) -> io::Result<PathBuf> {
    let inode = file.metadata()?.ino();
    let steps: String = (0..u64::BITS - inode.leading_zeros())
        .map(|bit| if inode >> bit & 1 == 1 { "./" } else { "/" })
        .collect();
    // A debugger opens the path too, and must not take `self` to mean itself.
    let process = fs::read_link("/proc/self")?;
    let (process, descriptor) = (process.display(), file.as_raw_fd());
    Ok(format!("/proc/{process}/fd/{steps}{descriptor}").into())
}

/// # Safety
/// The entry's library is open.
unsafe fn read_kernel(kernel: &abi::Kernel) -> KernelSymbol {
    // SAFETY: the array is a constant of the library.
    let parameters = unsafe { slice::from_raw_parts(kernel.parameters, kernel.parameter_count) };
    // SAFETY: the caller's promise.
    let bound = unsafe { kernel.launch_bound() }.unwrap_or(u32::MAX);
    KernelSymbol {
        // SAFETY: the string is a constant of the library.
        symbol: unsafe { read_string(kernel.symbol) },
        function: RawFunction(std::ptr::from_ref(kernel).expose_provenance()),
        max_occupancy_block: None,
        parameters: parameters.iter().map(read_parameter).collect(),
        max_threads_per_block: LIMITS.max_threads_per_block.min(bound),
        max_dynamic_shared_bytes: abi::MAX_SHARED_BYTES.saturating_sub(kernel.static_shared_bytes),
    }
}

fn read_parameter(parameter: &abi::Parameter) -> Parameter {
    Parameter {
        offset: parameter.offset,
        size: parameter.size,
        kind: if parameter.is_pointer {
            ParameterKind::Pointer
        } else {
            ParameterKind::Value
        },
    }
}

/// # Safety
/// The entry's library is open.
unsafe fn read_global(global: &abi::Global) -> GlobalSymbol {
    GlobalSymbol {
        // SAFETY: the string is a constant of the library.
        symbol: unsafe { read_string(global.symbol) },
        address: global.address.expose_provenance(),
        bytes: global.bytes,
    }
}

/// # Safety
/// `text` is a C string.
pub(super) unsafe fn read_string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}
