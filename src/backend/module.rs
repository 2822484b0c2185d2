//! What a backend reports about a module that it has loaded.

use crate::compile::{Parameter, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawModule(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawFunction(pub usize);

/// A module with every symbol resolved, so that looking one up needs no driver call.
#[derive(Debug)]
pub(crate) struct LoadedModule {
    pub handle: RawModule,
    pub kernels: Vec<KernelSymbol>,
    /// The variables that the host may look up: not functions' statics, nor the compiler's own.
    pub globals: Vec<GlobalSymbol>,
    pub usage: Usage,
    /// What a reset writes. Absent if the driver cannot find all the variables.
    pub initial_values: Option<Vec<InitialValue>>,
}

#[derive(Debug)]
pub(crate) struct KernelSymbol {
    /// As the linker knows it: mangled, unless the kernel is `extern "C"`.
    pub symbol: String,
    pub function: RawFunction,
    pub parameters: Vec<Parameter>,
    pub max_threads_per_block: u32,
    /// What the kernel's static shared memory leaves of the device's limit.
    pub max_dynamic_shared_bytes: u32,
    /// The size of block that keeps the most threads resident, where the driver tells.
    pub max_occupancy_block: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct GlobalSymbol {
    /// As the linker knows it.
    pub symbol: String,
    pub address: usize,
    pub bytes: usize,
}

/// What a part of a module's memory held when it was loaded.
#[derive(Debug)]
pub(crate) struct InitialValue {
    pub address: usize,
    pub bytes: usize,
    /// Absent for zeros.
    pub contents: Option<Vec<u8>>,
}
