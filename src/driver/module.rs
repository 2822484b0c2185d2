//! What a backend reports about a module that it has loaded.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawModule(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawFunction(pub usize);

/// A module with every symbol resolved, so that looking one up needs no driver call.
#[derive(Debug)]
pub(crate) struct LoadedModule {
    pub handle: RawModule,
    pub kernels: Vec<KernelSymbol>,
    /// The source's own variables, without those that the compiler adds.
    pub globals: Vec<GlobalSymbol>,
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
    pub fullest_block: Option<u32>,
}

/// One parameter's place in a kernel's argument buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub offset: usize,
    pub size: usize,
    pub kind: ParameterKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParameterKind {
    Pointer,
    Value,
    /// The image does not say.
    Unknown,
}

#[derive(Debug)]
pub(crate) struct GlobalSymbol {
    /// As the linker knows it.
    pub symbol: String,
    pub address: usize,
    pub bytes: usize,
    pub access: GlobalAccess,
}

/// Who may change a global. Variables that nobody may change are not reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GlobalAccess {
    /// `__constant__`.
    HostOnly,
    /// `__device__`, or a variable of which the image does not say.
    HostAndKernels,
}
