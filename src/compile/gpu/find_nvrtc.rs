//! Finds an NVRTC whose code the driver and its devices can run.

use std::ffi::c_int;

use libloading::os::unix::Library;

use super::api::{Api, Function, GetBytes, GetSize, NVRTC_SYMBOLS, Status, Vendor};
use super::choice::{self, Choice};
use super::helper_library;
use crate::compile::image::ComputeCapability;
use crate::compile::{Backend, FileStamp, RuntimeInfo};
use crate::error::Result;
use crate::sys::library::{Advice, LibraryFile, Refusal, Release, Search, Validator};

const NVRTC: Search<'static> = Search {
    library: "NVRTC",
    names: &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"],
    retired_names: &[],
    root_variables: &["CUDA_HOME", "CUDA_PATH"],
    default_root: "/usr/local/cuda",
    symbols: NVRTC_SYMBOLS,
    is_exclusive: false,
};

const OLDEST_MAJOR: u32 = 12;
const ADVICE: Advice = Advice {
    usual: "install the CUDA toolkit's NVRTC (12.0 or later, and no newer in major version than \
        the driver), and set CUDA_HOME to the folder above its lib64 if it is in an unusual place",
    with_search_path: "install the CUDA toolkit's NVRTC (12.0 or later, and no newer in major \
        version than the driver), and list its folder in ASYNC_HIP_LIBRARY_PATH, which is set and \
        replaces the other places",
};

type GetInts = unsafe extern "C" fn(*mut c_int) -> Status;
type GetVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status;

pub(super) struct Nvrtc {
    pub api: Api,
    pub version: Release,
    pub ptx_size: Function<GetSize>,
    pub ptx: Function<GetBytes>,
    /// The architectures that it compiles for: 90 stands for `sm_90`.
    pub known: Vec<u32>,
    /// Taken at loading, since an upgrade replaces the file but not the code in this process.
    pub file: Option<FileStamp>,
}

pub(super) fn find(runtime: Option<RuntimeInfo>) -> Choice<Nvrtc> {
    let machine = Machine {
        driver: runtime.and_then(|runtime| runtime.release),
        newest_device: runtime.and_then(newest_device),
    };
    let (found, mut findings) = NVRTC.find(None, &machine);
    let compiler = match found {
        Some(nvrtc) => {
            let (major, minor) = nvrtc.version;
            findings.set_version(format_args!("{major}.{minor}"));
            // NVRTC opens its builtins by bare name, and some releases do not look in their own
            // folder. If they are not there, it may still find them, or else says so in its log.
            helper_library::load(&nvrtc.api, &format!("libnvrtc-builtins.so.{major}.{minor}"));
            Ok(nvrtc)
        }
        None if findings.has_refusals() => Err(findings.none_fits(ADVICE.text())),
        None => Err(choice::missing(NVRTC.library, &findings, ADVICE.text())),
    };
    Choice {
        compiler,
        libraries: findings.reports,
    }
}

fn newest_device(runtime: RuntimeInfo) -> Option<ComputeCapability> {
    let architectures = (runtime.architectures)(Backend::Cuda).into_iter();
    let devices = architectures.filter_map(|name| ComputeCapability::of_device(&name).ok());
    devices.max_by_key(|device| device.number)
}

/// What is known of where the code will run.
struct Machine {
    driver: Option<Release>,
    newest_device: Option<ComputeCapability>,
}

impl Machine {
    /// A driver runs what any release of its own major version, or of an older one, compiles.
    fn check_major(&self, major: u32) -> Result<(), Refusal> {
        let reason = match self.driver {
            _ if major < OLDEST_MAJOR => format!("it is from CUDA {major}"),
            Some((supported, minor)) if major > supported => {
                format!("it is from CUDA {major}, and the driver supports {supported}.{minor}")
            }
            _ => return Ok(()),
        };
        Err(Refusal::Unfit(reason))
    }
}

impl Validator for Machine {
    type Accepted = Nvrtc;

    fn check_file(&self, file: &LibraryFile) -> Result<(), Refusal> {
        file.major().map_or(Ok(()), |major| self.check_major(major))
    }

    fn accept(&self, library: &'static Library, _: &LibraryFile) -> Result<Nvrtc, Refusal> {
        let api = Api::resolve(Vendor::Nvidia, library)?;
        let version = version_of(&api, library)?;
        self.check_major(version.0)?;
        let known = known_architectures(&api, library)?;
        let is_retired = |device: &ComputeCapability| known.iter().all(|&it| it > device.number);
        if let Some(device) = self.newest_device.filter(is_retired) {
            return Err(Refusal::Unfit(format!(
                "it no longer compiles for {device}"
            )));
        }
        Ok(Nvrtc {
            version,
            // SAFETY: nvrtc.h declares the function with this signature.
            ptx_size: unsafe { Function::resolve(api.vendor, library, "nvrtcGetPTXSize") }?,
            // SAFETY: nvrtc.h declares the function with this signature.
            ptx: unsafe { Function::resolve(api.vendor, library, "nvrtcGetPTX") }?,
            known,
            file: helper_library::stamp_of(api.create_program.call as _),
            api,
        })
    }
}

fn version_of(api: &Api, library: &'static Library) -> Result<Release> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: nvrtc.h declares the function with this signature. It writes one number to each.
    unsafe {
        let version = Function::<GetVersion>::resolve(api.vendor, library, "nvrtcVersion")?;
        api.check(version.name, (version.call)(&mut major, &mut minor))?;
    }
    Ok((major.unsigned_abs(), minor.unsigned_abs()))
}

fn known_architectures(api: &Api, library: &'static Library) -> Result<Vec<u32>> {
    let mut len = 0;
    // SAFETY: nvrtc.h declares the function with this signature. It writes one number.
    unsafe {
        let count = Function::<GetInts>::resolve(api.vendor, library, "nvrtcGetNumSupportedArchs")?;
        api.check(count.name, (count.call)(&mut len))?;
    }
    let mut known = vec![0; len.unsigned_abs() as usize];
    // SAFETY: nvrtc.h declares the function with this signature. It writes `len` numbers.
    unsafe {
        let list = Function::<GetInts>::resolve(api.vendor, library, "nvrtcGetSupportedArchs")?;
        api.check(list.name, (list.call)(known.as_mut_ptr()))?;
    }
    Ok(known.into_iter().map(c_int::unsigned_abs).collect())
}
