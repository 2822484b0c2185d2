//! Headers that stand in for a toolkit's or a host's, where the user's folders have none.
//!
//! Unlike the embedded headers they come last, so whoever has the real ones keeps them.

use std::path::Path;

use crate::compile::Backend;

const COMPLEX: &str = include_str!("../../../kernels/include/common/complex.h");

/// The parts of libcu++ whose namesakes every backend has.
const LIBRARY: [&str; 10] = [
    "array",
    "cassert",
    "cfloat",
    "climits",
    "cmath",
    "cstddef",
    "cstdint",
    "limits",
    "type_traits",
    "utility",
];

/// What a pasted file still includes for the host code that was cut from it.
const HOST_ONLY: [&str; 14] = [
    "chrono",
    "fstream",
    "iomanip",
    "iostream",
    "map",
    "memory",
    "numeric",
    "random",
    "sstream",
    "stdexcept",
    "string",
    "sys/time.h",
    "unistd.h",
    "vector",
];

/// The one name that the header goes by, and its text.
pub(super) fn find(name: &Path, backend: Backend) -> Option<(&str, String)> {
    let name = name.to_str()?;
    match name.strip_prefix("cuda/std/") {
        Some(part) if LIBRARY.contains(&part) => {
            let alias = "namespace cuda { namespace std = ::std; }";
            Some((name, format!("#include <{part}>\n{alias}\n")))
        }
        _ if matches!(name, "cuComplex.h" | "hip/hip_complex.h") => {
            Some(("cuComplex.h", format!("extern \"C++\" {{\n{COMPLEX}}}\n")))
        }
        _ if backend != Backend::Cpu && HOST_ONLY.contains(&name) => Some((name, String::new())),
        _ => None,
    }
}
