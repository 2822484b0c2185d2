//! The names of ROCm's libraries.

use super::Search;

pub(crate) const ROCM: Search<'static> = Search {
    library: "AMD's HIP runtime",
    names: &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"],
    retired_names: &["libamdhip64.so.5"],
    root_variables: &["ROCM_PATH", "HIP_PATH"],
    default_root: "/opt/rocm",
    // This symbol is new in 6.0, so it reveals an older file that has no version in its name.
    symbols: &["hipGetDevicePropertiesR0600"],
    is_exclusive: true,
};

/// The parts of ROCm that its runtime and its compiler are linked to. Their names stay the same
/// over many releases, and `LD_LIBRARY_PATH` comes before the run path that leads to their own.
pub(super) const COMPANIONS: [&str; 5] = [
    HSA,
    "libhsakmt.so.1",
    "librocprofiler-register.so.0",
    WITH_LLVM[0],
    WITH_LLVM[1],
];

pub(crate) const HSA: &str = "libhsa-runtime64.so.1";

/// These are never unloaded. LLVM would keep their options registered, and abort if they were
/// loaded again.
pub(super) const WITH_LLVM: [&str; 2] = ["libamd_comgr.so.2", "libamd_comgr.so.3"];
