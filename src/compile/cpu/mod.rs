//! Builds kernel source into a module image, in two passes of the system's C++ compiler.
//!
//! The first pass makes an unoptimised object file, from which [`definitions`] lists the kernels
//! and globals. In the second, [`codegen`] compiles the source again, followed by a generated
//! [`table`] of them.

pub(crate) mod abi;
mod assembly;
mod bounds;
mod codegen;
mod conversions;
mod definitions;
mod divisions;
mod hide_macros;
pub(crate) mod image;
mod initialisers;
mod marks;
mod names;
mod needs;
mod passes;
mod process;
mod sections;
mod startup;
mod table;
mod toolchain;
mod tracing;

use std::collections::HashMap;
use std::env;

use super::{Compiled, CompilerIdentity, TranslationUnit};
use crate::error::{Error, Result};
use definitions::Definitions;
use names::Namespaces;
use needs::Needs;
use passes::{Passes, UNIT};
pub(crate) use toolchain::Toolchain;

/// These follow the user's options, and override them.
const FIRST_PASS_FLAGS: &[&str] = &[
    "-c",
    "-O0",
    "-fno-lto",
    "-ffunction-sections",
    "-fdata-sections",
];

pub(super) fn identity() -> Option<CompilerIdentity> {
    let mut identity = Toolchain::from_environment().identity()?;
    let flags = [
        passes::COMMON_FLAGS,
        FIRST_PASS_FLAGS,
        codegen::DEFAULT_FLAGS,
        codegen::ASSEMBLY_FLAGS,
        codegen::GCC_FLAGS,
        codegen::LINK_FLAGS,
        tracing::FLAGS,
        tracing::GCC_FLAGS,
        tracing::CLANG_FLAGS,
        // Machines that share a cache may differ in this.
        if conversions::has_avx2() {
            &["avx2"]
        } else {
            &[]
        },
    ]
    .concat();
    identity.settings.extend(flags.into_iter().map(Into::into));
    identity.settings.push(abi::VERSION.to_string().into());
    Some(identity)
}

pub(super) fn compile_for(architecture: &str, unit: &TranslationUnit) -> Result<Compiled> {
    if architecture != env::consts::ARCH {
        return Err(Error::InvalidSetting {
            what: "CPU architecture",
            value: architecture.to_owned(),
            expected: env::consts::ARCH,
        });
    }
    compile(unit)
}

pub(crate) fn compile(unit: &TranslationUnit) -> Result<Compiled> {
    compile_with(&Toolchain::from_environment(), unit)
}

pub(crate) fn compile_with(toolchain: &Toolchain, unit: &TranslationUnit) -> Result<Compiled> {
    unit.build(|instances| build(toolchain, unit, instances))
}

/// The image, and the symbols of `instances`.
fn build(
    toolchain: &Toolchain,
    unit: &TranslationUnit,
    instances: &[String],
) -> Result<(Vec<u8>, Vec<String>)> {
    let passes = Passes::new(toolchain, unit)?;
    let (workspace, options) = (&passes.workspace, &passes.options[..]);
    let failed = |log| unit.failure(log);

    let text = [&unit.text, table::instance_pointers(instances).as_bytes()].concat();
    workspace.write(UNIT, &text)?;
    let mark = format!("-D__ASYNC_HIP_MARK__={}", definitions::MARK);
    let flags = [
        options,
        FIRST_PASS_FLAGS,
        conversions::FIRST_PASS_FLAGS,
        &[&mark],
    ];
    let object = passes.compile(&flags, "first_pass.o")?;
    let mut definitions = Definitions::of(&object).map_err(failed)?;
    let symbols = instances.iter().enumerate().map(|(number, instance)| {
        let kernel = definitions
            .kernels
            .iter()
            .find(|k| k.instances.contains(&number));
        Ok(kernel
            .ok_or_else(|| unit.not_a_kernel(instance))?
            .symbol
            .clone())
    });
    let symbols = symbols.collect::<Result<_>>()?;

    let needs = Needs::of(&object).map_err(|error| {
        failed(format!(
            "error: the compiler's output cannot be read: {error}"
        ))
    })?;
    let mut bounds = HashMap::new();
    if needs.gcc_version.is_none() && (unit.has_tasks || unit.may_mention("__launch_bounds__")) {
        let ir = passes.compile(&[&flags.concat(), bounds::FLAGS], "first_pass.ll")?;
        bounds = bounds::in_ir(&String::from_utf8_lossy(&ir));
    }
    let namespaces = if definitions.has_plain_symbols() && unit.may_mention("namespace") {
        let preprocessed = passes.compile(&[options, &["-E", "-P"]], "unit.ii")?;
        Namespaces::scan(&String::from_utf8_lossy(&preprocessed))
    } else {
        Namespaces::default()
    };
    initialisers::check(&mut definitions, &namespaces, unit, &text, |text, flags| {
        workspace.write(UNIT, text)?;
        passes.compile(&[&["-O3"], options, flags], "probe")
    })?;
    let table = table::generate(&definitions, &namespaces, &bounds).map_err(failed)?;
    let mut library = codegen::library(&passes, &needs, &text, &table, &definitions.globals)?;
    startup::remove(&mut library).map_err(failed)?;
    definitions.usage.attach_to(&mut library);
    Ok((image::seal(library), symbols))
}
