//! Headers that stand in for a toolkit's or a host's, where the user's folders have none.
//!
//! Unlike the embedded headers they are searched last, so a user who has the real ones gets those.

use std::path::Path;

use crate::compile::Backend;

const COMPLEX: &str = include_str!("../../../kernels/include/common/complex.h");

/// The headers of libcu++ for which every backend has a standard header of the same name.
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

/// Headers that only host code needs, and that a file often still includes after its host code was
/// removed.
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
