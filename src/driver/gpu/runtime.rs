//! Loads and initialises a vendor's runtime, once for the process.

use std::env;
use std::ffi::c_int;
use std::sync::OnceLock;

use libloading::os::unix::Library;
use parking_lot::Mutex;

use super::abi::constants::{INVALID_DEVICE, NO_DEVICE};
use super::abi::types::Handle;
use super::abi::{Common, Cuda, Cuda12_4, Hip, Startup, Status};
use super::library::Search;
use super::shortcuts::Stock;
use crate::driver::{Backend, Quirks, Release};
use crate::error::{Error, Result};

/// A runtime that has at least one device.
pub(super) struct Runtime {
    pub backend: Backend,
    /// Zero if it is not known.
    pub version: c_int,
    pub quirks: Quirks,
    pub api: Common,
    pub vendor: Vendor,
    pub devices: Vec<PhysicalDevice>,
}

pub(super) struct PhysicalDevice {
    pub handle: c_int,
    /// CUDA's primary context, once it has been retained.
    pub context: OnceLock<Handle>,
    /// The stream on which CUDA's graphs are uploaded, once the device has been opened.
    pub upload_stream: Mutex<Option<Handle>>,
    /// Once the device has been opened.
    pub shortcuts: OnceLock<Option<Stock>>,
}

/// The functions that only one vendor has.
#[expect(clippy::large_enum_variant, reason = "there is one for each vendor")]
pub(super) enum Vendor {
    Hip(Hip),
    Cuda(Cuda, Option<Cuda12_4>),
}

/// What must be installed for a backend.
pub(super) struct Requirement {
    pub library: &'static str,
    search: Search,
    oldest_major: u32,
    /// What one major and one minor release add to the version number.
    version_steps: (u32, u32),
    /// The variables that choose which devices it shows.
    device_lists: &'static [&'static str],
    install: &'static str,
    upgrade: &'static str,
}

const HIP: Requirement = Requirement {
    library: "AMD's HIP runtime",
    search: Search {
        names: &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"],
        root_variables: &["ROCM_PATH", "HIP_PATH"],
        default_root: "/opt/rocm",
    },
    oldest_major: 6,
    version_steps: (10_000_000, 100_000),
    device_lists: &[
        "HIP_VISIBLE_DEVICES",
        "CUDA_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
    ],
    install: "install ROCm 6.0 or later, or set ROCM_PATH to where it is",
    upgrade: "upgrade to ROCm 6.0 or later",
};

const CUDA: Requirement = Requirement {
    library: "NVIDIA's CUDA driver",
    search: Search {
        names: &["libcuda.so.1", "libcuda.so"],
        // It comes with the display driver, not the toolkit. Containers mount it here.
        root_variables: &[],
        default_root: "/usr/local/nvidia",
    },
    oldest_major: 12,
    version_steps: (1_000, 10),
    device_lists: &["CUDA_VISIBLE_DEVICES"],
    install: "install NVIDIA's driver 525 or later, or set ASYNC_HIP_LIBRARY_PATH to its folder",
    upgrade: "upgrade to NVIDIA's driver 525 (CUDA 12.0) or later",
};

impl Runtime {
    /// The backend's runtime, or `None` where it is installed but has no device.
    pub(super) fn get(backend: Backend) -> Result<Option<&'static Self>> {
        static HIP: OnceLock<Result<Option<Runtime>>> = OnceLock::new();
        static CUDA: OnceLock<Result<Option<Runtime>>> = OnceLock::new();
        let slot = if backend == Backend::Hip { &HIP } else { &CUDA };
        match slot.get_or_init(|| Self::start(backend)) {
            Ok(runtime) => Ok(runtime.as_ref()),
            Err(error) => Err(error.clone()),
        }
    }

    pub(super) fn device_count(&self) -> usize {
        self.devices.len()
    }

    fn start(backend: Backend) -> Result<Option<Self>> {
        let requirement = Requirement::of(backend);
        let library = requirement.load()?;
        let lacks = |symbol| requirement.too_old(&format!("it lacks {symbol}"));
        let startup = Startup::resolve(library, backend).map_err(lacks)?;

        // SAFETY: zero is the only valid value of the flags.
        let started = unsafe { startup.init(0) };
        crate::os::watch_exit_and_fork();
        // Some HIP releases say that there is no device only when asked for the count.
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        let counted = unsafe { startup.device_count(&mut count) };
        // A leftover runtime on a machine with no GPU is no error, whatever its age.
        if reports_no_device(started) || reports_no_device(counted) {
            return Ok(None);
        }

        let mut version = 0;
        // SAFETY: the pointer is to a local.
        if unsafe { startup.version(&mut version) }.is_ok() {
            requirement.check_version(version)?;
        }
        let mut runtime = Self::resolve(library, backend).map_err(lacks)?;
        requirement.check_device_list(started)?;
        runtime.check(started.and(counted))?;
        runtime.version = version;
        runtime.quirks = Quirks::of(backend, (version > 0).then(|| requirement.release(version)));
        for index in 0..count {
            let mut handle = 0;
            // SAFETY: the pointer is to a local.
            runtime.check(unsafe { runtime.api.device_get(&mut handle, index) })?;
            runtime.devices.push(PhysicalDevice {
                handle,
                context: OnceLock::new(),
                upload_stream: Mutex::default(),
                shortcuts: OnceLock::new(),
            });
        }
        Ok((count > 0).then_some(runtime))
    }

    /// Fails with the name of a missing function.
    pub(super) fn resolve(
        library: &'static Library,
        backend: Backend,
    ) -> Result<Self, &'static str> {
        let vendor = if backend == Backend::Hip {
            Vendor::Hip(Hip::resolve(library, backend)?)
        } else {
            let optional = Cuda12_4::resolve(library, backend).ok();
            Vendor::Cuda(Cuda::resolve(library, backend)?, optional)
        };
        Ok(Self {
            backend,
            version: 0,
            quirks: Quirks::of(backend, None),
            api: Common::resolve(library, backend)?,
            vendor,
            devices: Vec::new(),
        })
    }
}

fn reports_no_device(status: Status) -> bool {
    status.is_err_and(|failure| NO_DEVICE.contains(&failure.code))
}

impl Requirement {
    pub(super) fn of(backend: Backend) -> &'static Self {
        if backend == Backend::Hip { &HIP } else { &CUDA }
    }

    pub(super) fn load(&self) -> Result<&'static Library> {
        self.search.load().map_err(|tried| Error::DriverMissing {
            library: self.library,
            tried,
            advice: self.install,
        })
    }

    fn release(&self, version: c_int) -> Release {
        let (version, (major_step, minor_step)) = (version.cast_unsigned(), self.version_steps);
        (version / major_step, version % major_step / minor_step)
    }

    fn check_version(&self, version: c_int) -> Result<()> {
        let (major, minor) = self.release(version);
        if major < self.oldest_major {
            return Err(self.too_old(&format!("it is version {major}.{minor}")));
        }
        Ok(())
    }

    /// The runtime blames a device, and does not say that a variable named it.
    fn check_device_list(&self, started: Status) -> Result<()> {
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

    fn too_old(&self, evidence: &str) -> Error {
        Error::DriverUnsupported {
            library: self.library,
            reason: format!("{evidence}; {}", self.upgrade),
        }
    }
}
