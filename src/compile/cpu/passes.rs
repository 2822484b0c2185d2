//! Runs the compiler on one unit, with the flags that every pass has.

use super::hide_macros;
use super::toolchain::{Toolchain, Workspace};
use crate::compile::TranslationUnit;
use crate::error::Result;

/// The file that holds the unit's text.
pub(super) const UNIT: &str = "async-hip-unit.cpp";

pub(super) const COMMON_FLAGS: &[&str] = &[
    "-std=gnu++17",
    "-Iinclude",
    "-includeasync_hip/prelude.h",
    // Warnings are off: nobody sees them if the compilation succeeds, and they bury the errors if
    // it fails.
    "-w",
    "-pipe",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-rtti",
    // Calls to these must reach the prelude's own.
    "-fno-builtin-printf",
    "-fno-builtin-lrint",
    "-fno-builtin-lrintf",
    "-fno-builtin-lround",
    "-fno-builtin-lroundf",
    "-fno-builtin-llrint",
    "-fno-builtin-llrintf",
    "-fno-builtin-llround",
    "-fno-builtin-llroundf",
    "-U_FORTIFY_SOURCE",
];

pub(super) struct Passes<'a> {
    toolchain: &'a Toolchain,
    pub unit: &'a TranslationUnit,
    pub workspace: Workspace,
    /// The user's.
    pub options: Vec<&'a str>,
}

impl<'a> Passes<'a> {
    pub(super) fn new(toolchain: &'a Toolchain, unit: &'a TranslationUnit) -> Result<Self> {
        let mut options = Vec::from_iter(unit.options.iter().map(String::as_str));
        options.extend(
            unit.may_mention("std")
                .then_some("-D__ASYNC_HIP_USES_STD__"),
        );
        let workspace = Workspace::new()?;
        for (name, text) in &unit.headers {
            workspace.write(&format!("include/{name}"), text)?;
        }
        for (name, text) in hide_macros::files(unit) {
            workspace.write(&format!("include/{name}"), text)?;
        }
        Ok(Self {
            toolchain,
            unit,
            workspace,
            options,
        })
    }

    /// Compiles [`UNIT`], and returns the output.
    pub(super) fn compile(&self, flags: &[&[&str]], output: &str) -> Result<Vec<u8>> {
        self.run(flags, &[UNIT], output)
    }

    pub(super) fn run(&self, flags: &[&[&str]], inputs: &[&str], output: &str) -> Result<Vec<u8>> {
        let arguments = [COMMON_FLAGS, &flags.concat(), inputs, &["-o", output]].concat();
        let failed = |log| self.unit.failure(log);
        self.toolchain
            .run(&self.workspace, &arguments)?
            .map_err(failed)?;
        let nothing = |_| failed("error: the compiler made no output; check its options".into());
        self.workspace.read(output).map_err(nothing)
    }
}
