//! Opens the libraries that a compiler itself opens by name.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::api::Api;
use crate::driver::Stamp;

/// The library that the process has loaded under `name`, which is the one a compiler would get.
pub(super) fn already_loaded(name: &str) -> Option<&'static Library> {
    open(name.as_ref(), libc::RTLD_NOLOAD)
}

/// Loads `name` from the compiler's own folder, unless it is loaded already. From then on the
/// compiler finds it by name, whether or not the system's loader searches that folder.
pub(super) fn load(api: &Api, name: &str) -> Option<&'static Library> {
    already_loaded(name).or_else(|| {
        let compiler = file_containing(api.create_program.call as *const c_void)?;
        open(&compiler.with_file_name(name), 0)
    })
}

/// The stamp of the loaded library that holds `function`.
pub(super) fn stamp_of(function: *const c_void) -> Option<Stamp> {
    Stamp::of(&file_containing(function)?)
}

fn open(path: &Path, flags: libc::c_int) -> Option<&'static Library> {
    // SAFETY: the vendors' libraries run no initialiser that has preconditions.
    let library = unsafe { Library::open(Some(path.as_os_str()), RTLD_NOW | RTLD_LOCAL | flags) };
    Some(Box::leak(Box::new(library.ok()?)))
}

fn file_containing(address: *const c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` does not read through `address`. On success it fills `info`, in which the
    // file name is a C string that lives as long as the library.
    let name = unsafe {
        if libc::dladdr(address, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
