//! hiprtc and NVRTC.

mod api;
mod chains;
mod choice;
mod comgr;
mod constants;
mod exit_order;
mod find_hiprtc;
mod find_nvrtc;
mod headers;
mod hiprtc;
mod neighbour;
mod nvrtc;
mod program;
mod temporary_folder;
#[cfg(test)]
mod tests;

use std::thread;

use self::api::Vendor;
use super::LibraryReport;
use super::runtime::Runtime;
use crate::backend::{Backend, Compiled, CompilerIdentity, Unit};
use crate::error::{Error, Result};
use crate::sys::{self, DriverCall};

/// Both compilers recurse once for each term of an expression, and generated code overflows a Rust
/// thread's 2 MiB. Only the part that is used takes memory.
const STACK_BYTES: usize = 128 << 20;

pub(in crate::backend) fn embedded_headers(backend: Backend) -> Vec<(&'static str, &'static str)> {
    headers::headers(vendor_of(backend))
}

/// Of the compiler that [`compile_unit`] uses.
pub(in crate::backend) fn compiler_identity(backend: Backend) -> Option<CompilerIdentity> {
    let _call = DriverCall::begin().ok()?;
    let runtime = Runtime::started(backend);
    let mut identity = match vendor_of(backend) {
        Vendor::Amd => hiprtc::identity(runtime),
        Vendor::Nvidia => nvrtc::identity(runtime),
    }?;
    let ours = [headers::PRELUDE, program::STANDARD];
    identity.settings.extend(ours.map(Into::into));
    Some(identity)
}

/// The libraries that the search for [`compile_unit`]'s compiler has come across, and its error.
pub(super) fn inspect(backend: Backend) -> (Vec<LibraryReport>, Option<Error>) {
    let runtime = Runtime::started(backend);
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

#[cfg(test)]
pub(super) fn compile(
    backend: Backend,
    architecture: &str,
    source: &crate::Source,
) -> Result<Vec<u8>> {
    Ok(compile_unit(backend, architecture, &Unit::prepare(source, backend)?)?.image)
}

/// Compiles `unit` to a code object or a cubin for one of this process's devices.
///
/// An NVRTC that is older than the device gives PTX with a terminator instead.
pub(super) fn compile_unit(backend: Backend, architecture: &str, unit: &Unit) -> Result<Compiled> {
    compile_suiting(Runtime::started(backend), backend, architecture, unit)
}

/// As [`compile_unit`], for any machine. It needs no runtime, and takes no notice of one.
pub(in crate::backend) fn compile_for_elsewhere(
    backend: Backend,
    architecture: &str,
    unit: &Unit,
) -> Result<Compiled> {
    compile_suiting(None, backend, architecture, unit)
}

fn compile_suiting(
    runtime: Option<&'static Runtime>,
    backend: Backend,
    architecture: &str,
    unit: &Unit,
) -> Result<Compiled> {
    let _call = DriverCall::begin()?;
    let compile = match vendor_of(backend) {
        Vendor::Amd => hiprtc::compile,
        Vendor::Nvidia => nvrtc::compile,
    };
    let build =
        |unit: &Unit| unit.build(|instances| compile(runtime, architecture, unit, instances));
    let run = || match build(unit) {
        Err(Error::Compile { log, .. }) if log.contains(headers::UNEXPECTED_TASKS) => {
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
        // An exit stops only a thread that has a call of its own.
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
