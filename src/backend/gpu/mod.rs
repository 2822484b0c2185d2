//! The HIP and CUDA backends: one driver on one table of functions.
//!
//! HIP's module API mirrors CUDA's driver API almost call for call, so the same code runs on
//! both. What differs is behind [`runtime::Vendor`].

mod abi;
mod built_in;
mod compiler;
mod context;
mod describe;
mod device;
mod graph;
mod instance;
mod kernel;
mod memory;
mod module;
mod node;
mod node_table;
mod printers;
mod ptx;
mod registrar;
mod requirement;
mod runtime;
mod self_updating;
mod sequence;
mod signals;
mod status;
#[cfg(test)]
mod tests;

pub(super) use self::compiler::compiler;
use self::device::GpuDevice;
use self::runtime::Runtime;
use super::{Backend, DeviceId, DeviceInfo, Driver, Quirks};
use crate::error::{Error, Result};
use crate::sys::DriverCall;
use crate::sys::library::LibraryReport;

/// Describes the backend's devices without creating a context on any.
pub(crate) fn discover(backend: Backend) -> Result<Vec<DeviceInfo>> {
    let _call = DriverCall::begin()?;
    let Some(runtime) = Runtime::get(backend)? else {
        return Ok(Vec::new());
    };
    (0..runtime.device_count())
        .map(|index| describe::describe(runtime, index))
        .collect()
}

pub(crate) fn open(id: DeviceId) -> Result<Box<dyn Driver>> {
    let _call = DriverCall::begin()?;
    match Runtime::get(id.backend())? {
        Some(runtime) if id.index() < runtime.device_count() => {
            Ok(Box::new(GpuDevice::open(runtime, id.index())?))
        }
        _ => Err(Error::NoDevice {
            wanted: id.to_string(),
            found: discover(id.backend())?
                .iter()
                .map(ToString::to_string)
                .collect(),
        }),
    }
}

/// The first NVIDIA GPU, with the graphs that HIP gets.
#[cfg(test)]
pub(super) fn nvidia_with_sequences() -> Box<dyn Driver> {
    let runtime = Runtime::get(Backend::Cuda).unwrap().unwrap();
    let mut device = GpuDevice::open(runtime, 0).unwrap();
    device.makes_sequences = true;
    Box::new(device)
}

/// What is installed for a backend.
#[derive(Default)]
pub(crate) struct Installation {
    pub libraries: Vec<LibraryReport>,
    pub compiler_error: Option<Error>,
    pub quirks: Quirks,
}

/// Slow. Loads the runtime and the compiler.
pub(crate) fn inspect(backend: Backend) -> Result<Installation> {
    let _call = DriverCall::begin()?;
    let runtimes = Runtime::libraries(backend);
    let (compilers, compiler_error) = compiler(backend).inspect();
    Ok(Installation {
        libraries: [runtimes, &compilers].concat(),
        compiler_error,
        quirks: Runtime::started(backend).map_or_else(Quirks::default, |runtime| runtime.quirks),
    })
}
