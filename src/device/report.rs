//! What is installed for a backend, for logs and bug reports.

use super::registry::openers;
use super::selector;
use crate::backend::{self, Backend, DeviceInfo, gpu};
use crate::completion::Op;
use crate::error::{Error, Result};
use crate::sys::library::LibraryReport;

/// The libraries, devices and quirks of one backend. Its texts are for people, and may change.
///
/// ```
/// # futures::executor::block_on(async {
/// for backend in async_hip::Backend::enabled()? {
///     let report = backend.inspect().await?;
///     for library in report.libraries() {
///         let verdict = library.passed_over().unwrap_or("in use");
///         println!("{}: {verdict}", library.path().display());
///     }
///     for quirk in report.quirks() {
///         println!("{}; remedy: {}", quirk.behaviour(), quirk.remedy());
///     }
///     assert!(backend.is_gpu() || report.devices().is_ok());
/// }
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackendReport {
    libraries: Vec<LibraryReport>,
    devices: Result<Vec<DeviceInfo>>,
    compiler_error: Option<Error>,
    quirks: Vec<QuirkReport>,
    has_kernel_driver: bool,
}

impl BackendReport {
    /// The runtimes and then the compilers, in the order in which they were tried. Each search
    /// ends at the first that fits. HIP's runtime is followed by its HSA library, and hiprtc by
    /// its comgr. The CPU has none.
    pub fn libraries(&self) -> &[LibraryReport] {
        &self.libraries
    }

    /// The backend's devices.
    ///
    /// # Errors
    ///
    /// Why the runtime cannot be used: [`Error::DriverMissing`] if none can be loaded.
    pub fn devices(&self) -> Result<&[DeviceInfo], &Error> {
        self.devices.as_deref()
    }

    /// Why neither hiprtc nor NVRTC can be used for this backend, if it needs one.
    pub fn compiler_error(&self) -> Option<&Error> {
        self.compiler_error.as_ref()
    }

    /// The quirks that are in force. A runtime without a device has none.
    pub fn quirks(&self) -> &[QuirkReport] {
        &self.quirks
    }

    /// Whether the system has a device file for this vendor, such as `/dev/kfd`. If it has and no
    /// device is listed, the runtime or the user's permissions may be at fault.
    pub fn has_kernel_driver(&self) -> bool {
        self.has_kernel_driver
    }
}

/// A way in which a runtime departs from what its interface promises.
///
/// See [`BackendReport`] for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuirkReport {
    behaviour: &'static str,
    remedy: &'static str,
    source: &'static str,
}

impl QuirkReport {
    /// What the runtime does.
    pub fn behaviour(&self) -> &str {
        self.behaviour
    }

    /// What this library does about it.
    pub fn remedy(&self) -> &str {
        self.remedy
    }

    /// Where that was seen, read or reported.
    pub fn source(&self) -> &str {
        self.source
    }
}

impl Backend {
    /// The backends that [`Device::best`](crate::Device::best) tries, in its order: the one that
    /// `ASYNC_HIP_BACKEND` names, or else all. It loads nothing.
    ///
    /// See [`BackendReport`] for an example.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSetting`] if the variable names no backend.
    pub fn enabled() -> Result<Vec<Self>> {
        Ok(selector::forced_backend()?.map_or(Self::ALL.into(), |forced| vec![forced]))
    }

    /// Loads the backend's runtime and compiler as opening a device and compiling would, and tells
    /// what came of it. It opens no device.
    ///
    /// See [`BackendReport`] for an example.
    ///
    /// # Errors
    ///
    /// [`Error::Forked`], or [`Error::ShutDown`] while the process exits. What is wrong with the
    /// installation is in the report.
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    pub fn inspect(self) -> Op<BackendReport> {
        Op::run_on(openers(), move || {
            let devices = backend::discover(self);
            let found = self.is_gpu().then(|| gpu::inspect(self)).transpose()?;
            let found = found.unwrap_or_default();
            let quirk = |[behaviour, remedy, source]: [&'static str; 3]| QuirkReport {
                behaviour,
                remedy,
                source,
            };
            Ok(BackendReport {
                libraries: found.libraries,
                devices,
                compiler_error: found.compiler_error,
                quirks: found.quirks.describe().map(quirk).collect(),
                has_kernel_driver: selector::has_kernel_driver(self),
            })
        })
    }
}
