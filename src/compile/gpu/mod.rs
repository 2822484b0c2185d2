//! Finds and runs hiprtc and NVRTC.

mod api;
mod chains;
mod choice;
mod comgr;
mod constants;
mod exit_order;
mod find_hiprtc;
mod find_nvrtc;
mod helper_library;
mod hiprtc;
mod nvrtc;
mod program;
mod temporary_folder;
#[cfg(test)]
mod tests;

use std::thread;

use self::api::Vendor;
use super::headers::gpu::{PRELUDE, UNEXPECTED_TASKS};
use super::{Backend, Compiled, CompilerIdentity, RuntimeInfo, TranslationUnit};
use crate::error::{Error, Result};
use crate::sys::library::LibraryReport;
use crate::sys::{self, DriverCall};

/// Both compilers recurse once for each term of an expression, and generated code overflows a Rust
/// thread's 2 MiB. Only the part that is used takes memory.
const STACK_BYTES: usize = 128 << 20;

pub(super) fn identity(backend: Backend, runtime: Option<RuntimeInfo>) -> Option<CompilerIdentity> {
    let _call = DriverCall::begin().ok()?;
    let mut identity = match vendor_of(backend) {
        Vendor::Amd => hiprtc::identity(runtime),
        Vendor::Nvidia => nvrtc::identity(runtime),
    }?;
    let ours = [PRELUDE, program::STANDARD];
    identity.settings.extend(ours.map(Into::into));
    Some(identity)
}

pub(super) fn inspect(
    backend: Backend,
    runtime: Option<RuntimeInfo>,
) -> (Vec<LibraryReport>, Option<Error>) {
    let choice = match vendor_of(backend) {
        Vendor::Amd => hiprtc::CHOICES.suiting(runtime).report(),
        Vendor::Nvidia => nvrtc::CHOICES.suiting(runtime).report(),
    };
    (choice.libraries, choice.compiler.err())
}

fn vendor_of(backend: Backend) -> Vendor {
    match backend {
        Backend::Hip => Vendor::Amd,
        Backend::Cuda => Vendor::Nvidia,
        Backend::Cpu => unreachable!("the CPU backend has its own compiler"),
    }
}

/// Compiles `unit` to a code object or a cubin. An NVRTC that is older than the architecture gives
/// PTX with a terminator instead.
pub(super) fn compile(
    backend: Backend,
    runtime: Option<RuntimeInfo>,
    architecture: &str,
    unit: &TranslationUnit,
) -> Result<Compiled> {
    let _call = DriverCall::begin()?;
    let compile = match vendor_of(backend) {
        Vendor::Amd => hiprtc::compile,
        Vendor::Nvidia => nvrtc::compile,
    };
    let build = |unit: &TranslationUnit| {
        unit.build(|instances| compile(runtime, architecture, unit, instances))
    };
    let run = || match build(unit) {
        Err(Error::Compile { log, .. }) if log.contains(UNEXPECTED_TASKS) => {
            let mut unit = unit.clone();
            unit.has_tasks = true;
            build(&unit)
        }
        Err(error @ (Error::Compile { .. } | Error::Driver { .. })) if backend == Backend::Hip => {
            Err(temporary_folder::problem().unwrap_or(error))
        }
        result => result,
    };
    let run = || {
        // An exit can stop this thread only while it has a `DriverCall` of its own.
        sys::stoppable(|| DriverCall::begin().and_then(|_call| run()))
    };
    thread::scope(|scope| {
        let builder = thread::Builder::new()
            .name("hip-compiler".to_owned())
            .stack_size(STACK_BYTES);
        let compiler = builder
            .spawn_scoped(scope, run)
            .map_err(|_| Error::ThreadLost)?;
        exit_order::join(vendor_of(backend), runtime.is_some(), compiler)
    })
}
