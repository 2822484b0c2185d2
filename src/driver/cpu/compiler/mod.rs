//! Builds kernel source into a module image, in two passes of the system's C++ compiler.
//!
//! The first pass makes an unoptimised object file, of which [`survey`] lists the kernels and
//! globals. The second compiles the source again, followed by a generated [`table`] of them.

mod headers;
mod names;
mod survey;
mod table;
mod toolchain;

use super::{abi, image};
use crate::driver::Source;
use crate::error::{Error, Result};
use names::Namespaces;
use survey::Survey;
pub(super) use toolchain::Toolchain;
use toolchain::Workspace;

const UNIT: &str = "async-hip-unit.cpp";

const COMMON_FLAGS: &[&str] = &[
    "-std=gnu++17",
    "-Iinclude",
    "-includeasync_hip/prelude.h",
    // Nobody sees the log of a compilation that succeeds, and in any other they bury the errors.
    "-w",
    "-pipe",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-rtti",
    // Calls to `printf` must reach the prelude's own.
    "-fno-builtin-printf",
    "-U_FORTIFY_SOURCE",
];

const SURVEY_FLAGS: &[&str] = &["-c", "-O0", "-ffunction-sections", "-fdata-sections"];

const LIBRARY_FLAGS: &[&str] = &[
    "-shared",
    "-O3",
    // Spares g++ a second copy of each inlined kernel. clang++ ignores it.
    "-fwhole-program",
    // Kernels reinterpret memory freely, and GPU compilers let them.
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-math-errno",
    // A large frame must not leap over its stack's guard.
    "-fstack-clash-protection",
    // Exporting a unique symbol would keep the library loaded, and share it between loads.
    "-Wl,--version-script=exports.map",
    "-Wl,--as-needed,--no-undefined,-z,noexecstack",
];

/// For `lockstep.h`. Hidden from the compiler's driver, which would link the sanitizer's runtime.
const LOCKSTEP_FLAGS: &[&str] = &[
    "-Wp,-fsanitize=thread",
    "--param=tsan-distinguish-volatile=1",
    "-fno-ipa-reference",
];

pub(super) fn compile(source: &Source) -> Result<Vec<u8>> {
    compile_with(&Toolchain::from_environment(), source)
}

pub(super) fn compile_with(toolchain: &Toolchain, source: &Source) -> Result<Vec<u8>> {
    let workspace = Workspace::new()?;
    let failed = |log| Error::Compile {
        name: source.name.clone(),
        log,
    };
    let pass = |flags: &[&str], output: &str| {
        let arguments = [COMMON_FLAGS, flags, &[UNIT, "-o", output]].concat();
        toolchain.run(&workspace, &arguments)?.map_err(failed)?;
        workspace.read(output)
    };

    let text = source.text.strip_prefix('\u{feff}').unwrap_or(&source.text);
    // Two line ends, since the text may end in a backslash.
    let unit = format!("{}{text}\n\n", source.line_directive());
    workspace.write(UNIT, &unit)?;
    let mark = format!("-D__ASYNC_HIP_MARK__={}", survey::MARK);
    let object = pass(&[SURVEY_FLAGS, &[&mark]].concat(), "survey.o")?;
    let survey = Survey::of(&object).map_err(failed)?;

    let namespaces = if survey.has_plain_symbols() && text.contains("namespace") {
        Namespaces::scan(&String::from_utf8_lossy(&pass(&["-E", "-P"], "unit.ii")?))
    } else {
        Namespaces::default()
    };
    let table = table::generate(&survey, &namespaces).map_err(failed)?;
    workspace.write(UNIT, &(unit + &table))?;
    let exports = format!("{{ global: {}; local: *; }};", abi::MODULE_SYMBOL);
    workspace.write("exports.map", &exports)?;
    // It slows every access down, and only g++ 11 and later can do it.
    if text.contains("volatile")
        && text.contains("__shared__")
        && let Ok(library) = pass(&[LIBRARY_FLAGS, LOCKSTEP_FLAGS].concat(), "module.so")
    {
        return Ok(image::seal(library));
    }
    pass(LIBRARY_FLAGS, "module.so").map(image::seal)
}
