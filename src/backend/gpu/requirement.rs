//! What must be installed for a backend, and which of the installed runtimes fits.

use std::env;
use std::ffi::c_int;
use std::path::PathBuf;

use libloading::os::unix::Library;

use super::abi::constants::{INVALID_DEVICE, NO_DEVICE};
use super::abi::{Startup, Status};
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::sys::library::{
    Advice, Findings, Handle, LibraryFile, ROCM, Refusal, Release, Search, Validator,
};

pub(super) struct Requirement {
    backend: Backend,
    search: Search<'static>,
    oldest_major: u32,
    version_source: VersionSource,
    /// What one major and one minor release add to the version number.
    version_steps: (u32, u32),
    /// The variables that choose which devices it shows.
    device_lists: &'static [&'static str],
    install: Advice,
    upgrade: Advice,
}

/// What tells a runtime's version without starting it.
#[derive(PartialEq)]
enum VersionSource {
    FileName,
    Call,
}

const HIP: Requirement = Requirement {
    backend: Backend::Hip,
    search: ROCM,
    oldest_major: 6,
    // Every call starts the runtime, even `hipRuntimeGetVersion`.
    version_source: VersionSource::FileName,
    version_steps: (10_000_000, 100_000),
    device_lists: &[
        "HIP_VISIBLE_DEVICES",
        "CUDA_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
    ],
    install: Advice {
        usual: "install ROCm 6.0 or later, or set ROCM_PATH to the folder above its lib",
        with_search_path: "install ROCm 6.0 or later, and list its lib folder in \
            ASYNC_HIP_LIBRARY_PATH, which is set and replaces the other places",
    },
    upgrade: Advice {
        usual: "upgrade to ROCm 6.0 or later",
        with_search_path: "upgrade to ROCm 6.0 or later, and list its lib folder in \
            ASYNC_HIP_LIBRARY_PATH, which is set and replaces the other places",
    },
};

const DRIVER: Search<'static> = Search {
    library: "NVIDIA's CUDA driver",
    names: &["libcuda.so.1", "libcuda.so"],
    retired_names: &[],
    // It comes with the display driver, not the toolkit. Containers mount it here.
    root_variables: &[],
    default_root: "/usr/local/nvidia",
    symbols: &[],
    is_exclusive: true,
};

const CUDA: Requirement = Requirement {
    backend: Backend::Cuda,
    search: DRIVER,
    oldest_major: 12,
    version_source: VersionSource::Call,
    version_steps: (1_000, 10),
    device_lists: &["CUDA_VISIBLE_DEVICES"],
    install: Advice {
        usual: "install NVIDIA's driver 525 or later, or set ASYNC_HIP_LIBRARY_PATH to its folder",
        with_search_path: "install NVIDIA's driver 525 or later, and list its folder in \
            ASYNC_HIP_LIBRARY_PATH, which is set and replaces the other places",
    },
    upgrade: Advice {
        usual: "upgrade to NVIDIA's driver 525 (CUDA 12.0) or later",
        with_search_path: "upgrade to NVIDIA's driver 525 (CUDA 12.0) or later, and list its \
            folder in ASYNC_HIP_LIBRARY_PATH, which is set and replaces the other places",
    },
};

/// A runtime that is loaded, and has not been started by this library.
pub(super) struct Chosen<T> {
    pub startup: Startup,
    pub functions: T,
    pub file: PathBuf,
}

/// Looks up the functions that a runtime must have, or names a missing one.
pub(super) type Resolve<T> = fn(&'static Library, Backend) -> Result<T, &'static str>;

impl<T> Validator for (&Requirement, Resolve<T>) {
    type Accepted = Chosen<T>;

    fn check_file(&self, file: &LibraryFile) -> Result<(), Refusal> {
        let (requirement, _) = self;
        match (&file.version, file.major()) {
            (Some(version), Some(major))
                if requirement.version_source == VersionSource::FileName
                    && major < requirement.oldest_major =>
            {
                Err(Refusal::Unfit(format!("it is version {version}")))
            }
            (_, Some(7..)) if requirement.backend == Backend::Hip => check_late_comgr(file),
            _ => Ok(()),
        }
    }

    fn accept(&self, library: &'static Library, file: &LibraryFile) -> Result<Chosen<T>, Refusal> {
        let (requirement, resolve) = self;
        let startup = Startup::resolve(library, requirement.backend).map_err(Refusal::lacks)?;
        if requirement.version_source == VersionSource::Call {
            let mut version = 0;
            // SAFETY: the pointer is to a local.
            let asked = unsafe { startup.version(&mut version) };
            if reports_no_device(asked) {
                return Err(Refusal::Unfit("it is a stub for the linker".to_owned()));
            }
            asked.map_or(Ok(()), |()| requirement.check_version(version))?;
        }
        Ok(Chosen {
            startup,
            functions: resolve(library, requirement.backend).map_err(Refusal::lacks)?,
            file: file.path.clone(),
        })
    }
}

/// ROCm 7 is not linked to comgr, but opens it later.
fn check_late_comgr(runtime: &LibraryFile) -> Result<(), Refusal> {
    const NAME: &str = "libamd_comgr.so.3";
    let comgr = runtime
        .sibling(NAME)
        .filter(|_| Handle::already_loaded(NAME.as_ref()).is_none());
    match comgr.map(|mut comgr| comgr.read(&[])) {
        Some(Err(reason)) => Err(Refusal::Unloadable(format!(
            "as for its own {NAME}, {reason}"
        ))),
        _ => Ok(()),
    }
}

impl Requirement {
    pub(super) fn of(backend: Backend) -> &'static Self {
        if backend == Backend::Hip { &HIP } else { &CUDA }
    }

    /// What the runtime is called in messages.
    pub(super) fn library(&self) -> &'static str {
        self.search.library
    }

    pub(super) fn find<T>(&self, resolve: Resolve<T>) -> (Option<Chosen<T>>, Findings) {
        self.search.find(None, &(self, resolve))
    }

    /// The first runtime that is new enough, for tests that call it themselves.
    #[cfg(test)]
    pub(super) fn load(&self) -> Result<&'static Library> {
        let (chosen, findings) = self.find(|library, _| Ok(library));
        Ok(chosen.ok_or_else(|| self.refusal(&findings))?.functions)
    }

    /// Where no runtime fits, starts the first undamaged one and asks whether it has any device. An
    /// old runtime on a machine with no GPU is not an error.
    pub(super) fn is_leftover(&self, findings: &Findings) -> bool {
        let Some(path) = findings.first_unfit() else {
            return false;
        };
        // If a refused runtime could not be unloaded, no other may be started.
        let resident = |name: &&str| Handle::already_loaded(name.as_ref());
        let handle = self.search.names.iter().find_map(resident);
        let Some(library) = handle.or_else(|| Handle::open(path).ok()).map(Handle::keep) else {
            return false;
        };
        Startup::resolve(library, self.backend).is_ok_and(|startup| start(&startup).has_no_device())
    }

    /// The error for a search that has found nothing that fits.
    pub(super) fn refusal(&self, findings: &Findings) -> Error {
        if findings.first_unfit().is_some() {
            return findings.none_fits(self.upgrade.text());
        }
        let is_present = findings.has_refusals();
        Error::DriverMissing {
            library: self.library(),
            tried: if is_present {
                findings.causes()
            } else {
                findings.tried()
            },
            advice: self.install.text(),
            is_present,
        }
    }

    pub(super) fn release(&self, version: c_int) -> Release {
        let (version, (major_step, minor_step)) = (version.cast_unsigned(), self.version_steps);
        (version / major_step, version % major_step / minor_step)
    }

    pub(super) fn check_version(&self, version: c_int) -> Result<(), Refusal> {
        let (major, minor) = self.release(version);
        if major < self.oldest_major {
            return Err(Refusal::Unfit(format!("it is version {major}.{minor}")));
        }
        Ok(())
    }

    /// Blames the environment variable that lists the devices. The runtime's own error only says
    /// that a device is invalid.
    pub(super) fn check_device_list(&self, started: Status) -> Result<()> {
        let is_set = |&name| Some((name, env::var_os(name)?));
        match (started, self.device_lists.iter().find_map(is_set)) {
            (Err(failure), Some((what, list))) if INVALID_DEVICE.contains(&failure.code) => {
                Err(Error::InvalidSetting {
                    what,
                    value: list.to_string_lossy().into_owned(),
                    expected: "a list of this machine's devices that names none twice",
                })
            }
            _ => Ok(()),
        }
    }
}

/// How a runtime answered its first calls.
pub(super) struct Start {
    pub started: Status,
    pub counted: Status,
    pub devices: c_int,
}

impl Start {
    /// Some HIP releases say so only when asked for the count.
    pub(super) fn has_no_device(&self) -> bool {
        reports_no_device(self.started) || reports_no_device(self.counted)
    }
}

pub(super) fn start(startup: &Startup) -> Start {
    // SAFETY: zero is the only valid value of the flags.
    let started = unsafe { startup.init(0) };
    crate::sys::watch_exit_and_fork();
    let mut devices = 0;
    // SAFETY: the pointer is to a local.
    let counted = unsafe { startup.device_count(&mut devices) };
    Start {
        started,
        counted,
        devices,
    }
}

fn reports_no_device(status: Status) -> bool {
    status.is_err_and(|failure| NO_DEVICE.contains(&failure.code))
}
