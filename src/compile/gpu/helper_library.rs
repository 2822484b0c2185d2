//! Opens the libraries that a compiler itself opens by name.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};

use libloading::os::unix::Library;

use super::api::Api;
use crate::compile::FileStamp;
use crate::sys::library::Handle;

/// The library that the process has loaded under `name`, which is the one a compiler would get.
pub(super) fn already_loaded(name: &str) -> Option<&'static Library> {
    Handle::already_loaded(name.as_ref()).map(Handle::keep)
}

/// Loads `name` from the compiler's own folder, unless it is loaded already. From then on the
/// compiler finds it by name, whether or not the system's loader searches that folder.
pub(super) fn load(api: &Api, name: &str) -> Option<&'static Library> {
    already_loaded(name).or_else(|| {
        let compiler = file_containing(api.create_program.call as *const c_void)?;
        // `open` checks a file only if its path is absolute.
        let file = path::absolute(compiler.with_file_name(name)).ok()?;
        Handle::open(&file).ok().map(Handle::keep)
    })
}

/// The stamp of the loaded library that holds `function`.
pub(super) fn stamp_of(function: *const c_void) -> Option<FileStamp> {
    FileStamp::of(&file_containing(function)?)
}

pub(super) fn file_containing(address: *const c_void) -> Option<PathBuf> {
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
