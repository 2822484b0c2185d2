//! Opens and closes shared libraries.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::{LibraryFile, dependencies};

/// The parts of ROCm that its runtime and its compiler are linked to. Their names stay the same
/// over many releases, and `LD_LIBRARY_PATH` comes before the run path that leads to their own.
pub(super) const COMPANIONS: [&str; 5] = [
    HSA,
    "libhsakmt.so.1",
    "librocprofiler-register.so.0",
    WITH_LLVM[0],
    WITH_LLVM[1],
];

pub(crate) const HSA: &str = "libhsa-runtime64.so.1";

/// These are never unloaded. LLVM would keep their options, and abort when they came again.
const WITH_LLVM: [&str; 2] = ["libamd_comgr.so.2", "libamd_comgr.so.3"];

/// An open library. Dropping it closes it.
pub(crate) struct Handle(NonNull<c_void>);

impl Handle {
    pub fn already_loaded(name: &Path) -> Option<Self> {
        Self::open_with(name, libc::RTLD_NOLOAD).ok()
    }

    pub fn open(path: &Path) -> Result<Self, String> {
        if path.is_absolute() {
            let mut file = LibraryFile::named(path.to_owned());
            file.read(&[])?;
            dependencies::check(&file)?;
        }
        Self::load(path)
    }

    /// Takes what it needs of ROCm from its own folder, unless the process has that already.
    pub fn open_with_companions(file: &LibraryFile) -> Result<Self, String> {
        dependencies::check(file)?;
        open_after_companions(file, &COMPANIONS)
    }

    fn load(path: &Path) -> Result<Self, String> {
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

/// How many parts of ROCm the process holds below its runtime.
pub(super) fn rocm_residents() -> usize {
    let loaded = |name: &&str| Handle::already_loaded(name.as_ref());
    COMPANIONS.iter().filter_map(loaded).count()
}

/// In the order of `wanted`, so that what cannot be unloaded comes once the rest has loaded.
fn open_after_companions(file: &LibraryFile, wanted: &[&str]) -> Result<Handle, String> {
    let open = |&name: &&str| {
        let is_needed = file.needed.iter().any(|needed| needed == name);
        if !is_needed || Handle::already_loaded(name.as_ref()).is_some() {
            return None;
        }
        let mut companion = file.neighbour(name)?;
        let others = Vec::from_iter(wanted.iter().copied().filter(|&other| other != name));
        let opened = (companion.read(&[])).and_then(|_| open_after_companions(&companion, &others));
        Some(opened.map_err(|reason| format!("as for its own {name}, {reason}")))
    };
    let _companions: Vec<Handle> = wanted.iter().filter_map(open).collect::<Result<_, _>>()?;
    Handle::load(&file.path)
}
