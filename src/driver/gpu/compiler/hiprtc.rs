//! AMD's compiler: finding it, and keeping from it the architectures that would crash it.

use std::ffi::CString;
use std::sync::LazyLock;

use super::api::{Api, Vendor};
use super::comgr::Comgr;
use super::neighbour;
use super::program::Program;
use crate::driver::Source;
use crate::driver::gpu::image::TargetId;
use crate::driver::gpu::library::Search;
use crate::error::{Error, Result};

const HIPRTC: Search = in_rocm(&["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"]);
/// Up to ROCm 6, the runtime holds a copy of hiprtc.
const RUNTIME_WITH_HIPRTC: Search = in_rocm(&["libamdhip64.so.6"]);
const COMGR: Search = in_rocm(&["libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"]);

const ADVICE: &str = "install ROCm 6.0 or later with hiprtc, comgr and the device libraries, and \
    set ROCM_PATH or ASYNC_HIP_LIBRARY_PATH if it is in an unusual place";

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
}

pub(super) fn compile(architecture: &str, source: &Source) -> Result<Vec<u8>> {
    static LOADED: LazyLock<Result<Hiprtc>> = LazyLock::new(Hiprtc::load);

    let target = TargetId::of_device(architecture)?;
    let hiprtc = LOADED.as_ref().map_err(Error::clone)?;
    for comgr in &hiprtc.comgrs {
        comgr.check_knows(&target)?;
    }
    let option = CString::new(format!("--offload-arch={target}")).expect("a target holds no NUL");
    let mut program = Program::new(&hiprtc.api, source)?;
    program.compile(&[&option])?;
    program.binary()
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
        Program::new(&api, &Source::new(""))?;
        let loaded = COMGR
            .names
            .iter()
            .filter_map(|name| neighbour::already_loaded(name));
        let comgrs = loaded
            .chain([found])
            .map(Comgr::resolve)
            .collect::<Result<_>>()?;
        crate::os::watch_exit_and_fork();
        Ok(Self { api, comgrs })
    }
}

fn missing(compiler: &'static str, tried: Vec<String>) -> Error {
    Error::CompilerMissing {
        compiler,
        tried,
        advice: ADVICE,
    }
}
