//! AMD's compiler: finding it, and keeping from it the architectures that would crash it.

use std::env;
use std::sync::LazyLock;

use super::api::{Api, Vendor};
use super::comgr::Comgr;
use super::neighbour;
use super::program::Program;
use crate::driver::gpu::image::TargetId;
use crate::driver::gpu::library::Search;
use crate::driver::{Backend, CompilerIdentity, Source, Stamp, Unit};
use crate::error::{Error, Result};

const HIPRTC: Search = in_rocm(&["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"]);
/// Up to ROCm 6, the runtime holds a copy of hiprtc.
const RUNTIME_WITH_HIPRTC: Search = in_rocm(&["libamdhip64.so.6"]);
const COMGR: Search = in_rocm(&["libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"]);

const ADVICE: &str = "install ROCm 6.0 or later with hiprtc, comgr and the device libraries, and \
    set ROCM_PATH or ASYNC_HIP_LIBRARY_PATH if it is in an unusual place";

/// These add options, or lead the compiler to other files.
const OPTION_VARIABLES: [&str; 4] = [
    "HIPRTC_COMPILE_OPTIONS_APPEND",
    "HIPRTC_LINK_OPTIONS_APPEND",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "HIP_DEVICE_LIB_PATH",
];

static LOADED: LazyLock<Result<Hiprtc>> = LazyLock::new(Hiprtc::load);

const fn in_rocm(names: &'static [&'static str]) -> Search {
    Search {
        names,
        root_variables: &["ROCM_PATH", "HIP_PATH"],
        default_root: "/opt/rocm",
    }
}

struct Hiprtc {
    api: Api,
    /// Every comgr in the process. hiprtc does not tell which it uses, so all must agree.
    comgrs: Vec<Comgr>,
    /// Taken at loading, since an upgrade replaces the files but not the code in this process.
    files: Option<Vec<Stamp>>,
}

pub(super) fn identity() -> Option<CompilerIdentity> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    if OPTION_VARIABLES.into_iter().any(is_set) {
        return None;
    }
    Some(CompilerIdentity {
        files: LOADED.as_ref().ok()?.files.clone()?,
        settings: Vec::new(),
    })
}

/// The code object, and the symbols of `instances`.
pub(super) fn compile(
    architecture: &str,
    unit: &Unit,
    instances: &[String],
) -> Result<(Vec<u8>, Vec<String>)> {
    let target = TargetId::of_device(architecture)?;
    let hiprtc = LOADED.as_ref().map_err(Error::clone)?;
    for comgr in &hiprtc.comgrs {
        comgr.check_knows(&target)?;
    }
    let mut program = Program::new(&hiprtc.api, unit, instances)?;
    program.compile(&[&format!("--offload-arch={target}")])?;
    Ok((program.binary()?, program.symbols()?))
}

impl Hiprtc {
    fn load() -> Result<Self> {
        let api = match HIPRTC.load() {
            Ok(library) => Api::resolve(Vendor::Amd, library)?,
            Err(tried) => match RUNTIME_WITH_HIPRTC.load() {
                Ok(runtime) => {
                    Api::resolve(Vendor::Amd, runtime).map_err(|_| missing("hiprtc", tried))?
                }
                Err(more) => return Err(missing("hiprtc", [tried, more].concat())),
            },
        };

        // hiprtc aborts the process if it finds no comgr.
        let found = match COMGR
            .names
            .iter()
            .find_map(|name| neighbour::load(&api, name))
        {
            Some(beside_hiprtc) => beside_hiprtc,
            None => COMGR
                .load()
                .map_err(|tried| missing("hiprtc's comgr library", tried))?,
        };
        // Its first program makes it load the version that it was built for.
        Program::new(&api, &Unit::prepare(&Source::new(""), Backend::Hip)?, &[])?;
        let loaded = COMGR
            .names
            .iter()
            .filter_map(|name| neighbour::already_loaded(name));
        let comgrs: Vec<_> = loaded
            .chain([found])
            .map(Comgr::resolve)
            .collect::<Result<_>>()?;
        crate::os::watch_exit_and_fork();
        let own = neighbour::stamp_of(api.create_program.call as _);
        let files = comgrs.iter().map(Comgr::stamp).chain([own]).collect();
        Ok(Self { api, comgrs, files })
    }
}

fn missing(compiler: &'static str, tried: Vec<String>) -> Error {
    Error::CompilerMissing {
        compiler,
        tried,
        advice: ADVICE,
    }
}
