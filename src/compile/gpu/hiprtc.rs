//! Runs AMD's compiler, and refuses the architectures that would crash it.

use std::env;

use super::chains;
use super::choice::Choices;
use super::find_hiprtc::{self, Hiprtc};
use super::program::Program;
use crate::compile::image::{self, ALIAS, Image, TargetId};
use crate::compile::metadata::Usage;
use crate::compile::{Backend, CompilerIdentity, RuntimeInfo, TranslationUnit};
use crate::error::Result;

/// These add options, or lead the compiler to other files.
const OPTION_VARIABLES: [&str; 4] = [
    "HIPRTC_COMPILE_OPTIONS_APPEND",
    "HIPRTC_LINK_OPTIONS_APPEND",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "HIP_DEVICE_LIB_PATH",
];

/// With these, the "bitcode" of a program is the text of LLVM's intermediate code.
const AS_TEXT: [&str; 2] = ["-fgpu-rdc", "-S"];

pub(super) static CHOICES: Choices<Hiprtc> = Choices::new(find_hiprtc::find);

pub(super) fn identity(runtime: Option<RuntimeInfo>) -> Option<CompilerIdentity> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    if OPTION_VARIABLES.into_iter().any(is_set) {
        return None;
    }
    Some(CompilerIdentity {
        files: CHOICES.suiting(runtime).get().ok()?.files.clone()?,
        settings: vec![Usage::REVISION.into()],
    })
}

/// The code object, and the symbols of `instances`.
pub(super) fn compile(
    runtime: Option<RuntimeInfo>,
    architecture: &str,
    unit: &TranslationUnit,
    instances: &[String],
) -> Result<(Vec<u8>, Vec<String>)> {
    let target = TargetId::of_device(architecture)?;
    let hiprtc = CHOICES.suiting(runtime).get()?;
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
        // The error is reported when the image is loaded.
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
