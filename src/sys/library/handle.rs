//! Opens and closes shared libraries.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::rocm::WITH_LLVM;

/// An open library. Dropping it closes it.
pub(crate) struct Handle(NonNull<c_void>);

impl Handle {
    pub fn already_loaded(name: &Path) -> Option<Self> {
        Self::open_with(name, libc::RTLD_NOLOAD).ok()
    }

    /// Checks nothing first.
    pub(super) fn load(path: &Path) -> Result<Self, String> {
        let handle = Self::open_with(path, 0)?;
        for name in WITH_LLVM {
            std::mem::forget(Self::already_loaded(name.as_ref()));
        }
        Ok(handle)
    }

    fn open_with(path: &Path, flags: c_int) -> Result<Self, String> {
        // SAFETY: the vendors' libraries run no initialiser that has preconditions.
        let opened = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL | flags) };
        let library = opened.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            format!("it cannot be loaded: {cause}")
        })?;
        if flags != libc::RTLD_NOLOAD {
            crate::sys::watch_exit_and_fork();
        }
        Ok(Self(
            NonNull::new(library.into_raw()).expect("an open library has a handle"),
        ))
    }

    /// The file that it was loaded from.
    pub fn path(&self) -> Option<PathBuf> {
        /// The start of a `link_map`.
        #[repr(C)]
        struct LinkMap {
            address: usize,
            name: *const c_char,
        }
        let mut map: *const LinkMap = ptr::null();
        // SAFETY: the handle is open. The request stores a pointer to its link map, whose name is a
        // C string for as long as that lasts.
        let name = unsafe {
            if libc::dlinfo(
                self.0.as_ptr(),
                libc::RTLD_DI_LINKMAP,
                (&raw mut map).cast(),
            ) != 0
            {
                return None;
            }
            CStr::from_ptr((*map).name)
        };
        std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
    }

    /// Leaves it open for the rest of the process's life.
    pub fn keep(self) -> &'static Library {
        let library = self.lend();
        crate::sys::watch_exit_and_fork();
        std::mem::forget(self);
        library
    }

    /// As `keep`, unless `accept` fails. Nothing may use the library after that.
    pub(super) fn keep_if<T, E>(
        self,
        accept: impl FnOnce(&'static Library) -> Result<T, E>,
    ) -> Result<T, E> {
        let accepted = accept(self.lend())?;
        crate::sys::watch_exit_and_fork();
        std::mem::forget(self);
        Ok(accepted)
    }

    fn lend(&self) -> &'static Library {
        // SAFETY: the handle came from `into_raw`, and this copy is never dropped.
        Box::leak(Box::new(unsafe { Library::from_raw(self.0.as_ptr()) }))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and nothing that came from it is in use.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}
