//! AMD's compiler: finding it, and keeping from it the architectures that would crash it.

use std::env;
use std::sync::LazyLock;

use super::api::{Api, Function, GetBytes, GetSize, Vendor};
use super::chains;
use super::comgr::Comgr;
use super::neighbour;
use super::program::Program;
use crate::driver::gpu::image::{self, ALIAS, Image, TargetId};
use crate::driver::gpu::library::Search;
use crate::driver::module::Usage;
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

/// With these, the "bitcode" of a program is the text of LLVM's intermediate code.
const AS_TEXT: [&str; 2] = ["-fgpu-rdc", "-S"];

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
    bitcode_size: Function<GetSize>,
    bitcode: Function<GetBytes>,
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
        settings: vec![Usage::REVISION.into()],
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
    let target_option = format!("--offload-arch={target}");
    let no_chains = chains::option_for_amd(unit);
    let pass = |instances: &[String], epilogue: &str, options: &[&str]| -> Result<Program> {
        let mut program = Program::with_epilogue(&hiprtc.api, unit, instances, epilogue)?;
        program.compile(&[&[&*target_option], no_chains.as_slice(), options].concat())?;
        Ok(program)
    };
    let program = pass(instances, "", &[])?;
    let (mut image, symbols) = (program.binary()?, program.symbols()?);
    let (has_variables, unexported) = match image::inspect(Backend::Hip, architecture, &image) {
        Ok(Image::Binary(binary)) => (!binary.usage.variables.is_empty(), binary.unexported),
        // Loading it says what is wrong.
        _ => return Ok((image, symbols)),
    };
    if !unexported.is_empty() {
        image = pass(instances, &aliases(&unexported), &[])?.binary()?;
    }
    if has_variables {
        // Without the list, a kernel that reaches any variable counts as reaching all.
        let ir = pass(&[], &instantiations(instances), &AS_TEXT);
        let ir = ir.and_then(|ir| ir.output(hiprtc.bitcode_size, hiprtc.bitcode));
        match ir.as_deref().map(image::usage_in_ir) {
            Ok(Some(usage)) => usage.attach_to(&mut image),
            other => tracing::debug!(error = ?other.err(), "hiprtc gave no intermediate code"),
        }
    }
    Ok((image, symbols))
}

/// Code that instantiates kernels. If hiprtc were asked to, it would look for their names in the
/// bitcode, and complain on the standard error that it is text.
fn instantiations(instances: &[String]) -> String {
    let pointer = |(number, instance)| {
        format!("__device__ auto __async_hip_instance_{number} = &{instance};\n")
    };
    instances.iter().enumerate().map(pointer).collect()
}

/// Code that exports static variables under other names, so that a reset can find them. Device
/// code can have assembly only in a function.
fn aliases(statics: &[String]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
    let statics = statics.iter().filter(|symbol| symbol.chars().all(is_plain));
    let export = |(number, symbol)| {
        let alias = format!("{ALIAS}{number}");
        format!(".globl {alias}\\n.protected {alias}\\n.set {alias}, {symbol}\\n")
    };
    let directives: String = statics.enumerate().map(export).collect();
    format!(
        "__device__ __attribute__((__used__)) void __async_hip_export_statics() {{ \
         __asm__ __volatile__(\"{directives}\"); }}\n"
    )
}

impl Hiprtc {
    fn load() -> Result<Self> {
        let resolve = |library| Api::resolve(Vendor::Amd, library).map(|api| (api, library));
        let (api, library) = match HIPRTC.load() {
            Ok(library) => resolve(library)?,
            Err(tried) => match RUNTIME_WITH_HIPRTC.load() {
                Ok(runtime) => resolve(runtime).map_err(|_| missing("hiprtc", tried))?,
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
        Ok(Self {
            // SAFETY: hiprtc.h declares the function with this signature.
            bitcode_size: unsafe {
                Function::resolve(api.vendor, library, "hiprtcGetBitcodeSize")
            }?,
            // SAFETY: hiprtc.h declares the function with this signature.
            bitcode: unsafe { Function::resolve(api.vendor, library, "hiprtcGetBitcode") }?,
            api,
            comgrs,
            files,
        })
    }
}

fn missing(compiler: &'static str, tried: Vec<String>) -> Error {
    Error::CompilerMissing {
        compiler,
        tried,
        advice: ADVICE,
    }
}
