//! Loads and initialises a vendor's runtime, once for the process.

use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use libloading::os::unix::Library;
use parking_lot::Mutex;

use super::abi::types::Handle;
use super::abi::{Common, Cuda, Cuda12_4, Hip};
use super::built_in::BuiltIn;
pub(super) use super::requirement::Requirement;
use super::requirement::{self, Chosen};
use crate::backend::{Backend, Quirks};
use crate::error::{Error, Result};
use crate::sys::library::Release;
use crate::sys::library::{self, Findings, HSA, LibraryFile, LibraryReport};

/// A runtime that has at least one device.
pub(super) struct Runtime {
    pub backend: Backend,
    /// Zero if it is not known.
    pub version: c_int,
    pub file: PathBuf,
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
    pub built_in: OnceLock<Option<BuiltIn>>,
    /// The addresses of pinned tables that no graph has.
    pub spare_tables: Mutex<Vec<usize>>,
    /// Once the device has been opened. See [`Signal`](crate::backend::Signal).
    pub signals: OnceLock<&'static [AtomicU32]>,
}

/// The functions that only one vendor has.
#[expect(clippy::large_enum_variant, reason = "there is one for each vendor")]
pub(super) enum Vendor {
    Hip(Hip),
    Cuda(Cuda, Option<Cuda12_4>),
}

/// How the search for a runtime and its start have ended.
struct Outcome {
    runtime: Result<Option<Runtime>>,
    libraries: Vec<LibraryReport>,
}

impl Outcome {
    fn slot(backend: Backend) -> &'static OnceLock<Self> {
        static HIP: OnceLock<Outcome> = OnceLock::new();
        static CUDA: OnceLock<Outcome> = OnceLock::new();
        if backend == Backend::Hip { &HIP } else { &CUDA }
    }

    fn of(backend: Backend) -> &'static Self {
        Self::slot(backend).get_or_init(|| {
            let requirement = Requirement::of(backend);
            let (chosen, mut findings) = requirement.find(Runtime::resolve);
            let runtime = match chosen {
                Some(chosen) => Runtime::start(chosen, &mut findings),
                None if requirement.is_leftover(&findings) => Ok(None),
                None => Err(requirement.refusal(&findings)),
            };
            if backend == Backend::Hip {
                findings.append(hsa_in_use());
            }
            Self {
                runtime,
                libraries: findings.reports,
            }
        })
    }
}

/// Reports the HSA library, which may come from another installation than HIP.
fn hsa_in_use() -> Findings {
    let mut findings = Findings::new("HSA");
    if let Some(path) = library::Handle::already_loaded(HSA.as_ref()).and_then(|it| it.path()) {
        findings.note_chosen(&LibraryFile::named(path), "loaded with HIP");
    }
    findings
}

impl Runtime {
    /// The backend's runtime, or `None` where it is installed but has no device.
    pub(super) fn get(backend: Backend) -> Result<Option<&'static Self>> {
        let runtime = Outcome::of(backend).runtime.as_ref();
        runtime.map(Option::as_ref).map_err(Error::clone)
    }

    /// As `get`, but loads nothing.
    pub(super) fn started(backend: Backend) -> Option<&'static Self> {
        Outcome::slot(backend)
            .get()?
            .runtime
            .as_ref()
            .ok()?
            .as_ref()
    }

    /// The runtimes that `get` has come across.
    pub(super) fn libraries(backend: Backend) -> &'static [LibraryReport] {
        &Outcome::of(backend).libraries
    }

    pub(super) fn device_count(&self) -> usize {
        self.devices.len()
    }

    pub(super) fn release(&self) -> Option<Release> {
        (self.version > 0).then(|| Requirement::of(self.backend).release(self.version))
    }

    /// No other runtime is tried after this, even if it fails, since two would share one kernel
    /// driver.
    fn start(chosen: Chosen<Self>, findings: &mut Findings) -> Result<Option<Self>> {
        let (mut runtime, startup) = (chosen.functions, chosen.startup);
        let requirement = Requirement::of(runtime.backend);
        let start = requirement::start(&startup);
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        if unsafe { startup.version(&mut version) }.is_ok() {
            runtime.version = version;
        }
        if let Some((major, minor)) = runtime.release() {
            findings.set_version(format_args!("{major}.{minor} ({version})"));
        }
        if start.has_no_device() {
            return Ok(None);
        }

        if let (Some(_), Err(refusal)) = (runtime.release(), requirement.check_version(version)) {
            findings.withdraw_choice(refusal);
            return Err(requirement.refusal(findings));
        }
        requirement.check_device_list(start.started)?;
        runtime.check(start.started.and(start.counted))?;
        runtime.file = chosen.file;
        runtime.quirks = Quirks::of(runtime.backend, runtime.release());
        for index in 0..start.devices {
            let mut handle = 0;
            // SAFETY: the pointer is to a local.
            runtime.check(unsafe { runtime.api.device_get(&mut handle, index) })?;
            runtime.devices.push(PhysicalDevice {
                handle,
                context: OnceLock::new(),
                upload_stream: Mutex::default(),
                built_in: OnceLock::new(),
                spare_tables: Mutex::default(),
                signals: OnceLock::new(),
            });
        }
        Ok((start.devices > 0).then_some(runtime))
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
            file: PathBuf::new(),
            quirks: Quirks::of(backend, None),
            api: Common::resolve(library, backend)?,
            vendor,
            devices: Vec::new(),
        })
    }
}
