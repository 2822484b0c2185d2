//! Describes a runtime to the compilers, which must suit it.

use super::describe::describe;
use super::runtime::Runtime;
use crate::compile::{Backend, Compiler, RuntimeInfo};

/// The compiler that suits the backend's runtime, if that has been started. It starts none.
pub(crate) fn compiler(backend: Backend) -> Compiler {
    let runtime = Runtime::started(backend).map(|runtime| RuntimeInfo {
        file: &runtime.file,
        release: runtime.release(),
        architectures,
    });
    Compiler::new(backend, runtime)
}

fn architectures(backend: Backend) -> Vec<String> {
    let Some(runtime) = Runtime::started(backend) else {
        return Vec::new();
    };
    let devices = (0..runtime.device_count()).map(|index| describe(runtime, index));
    devices.flatten().map(|info| info.architecture).collect()
}
