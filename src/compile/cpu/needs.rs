//! What the first pass's object file says about how the library must be built.

use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

use super::conversions::Casts;
use super::tracing::CONVERGED;

/// With a version after it, the name of a function that the prelude defines for g++.
const GCC_MARK: &str = "__async_hip_gcc_";

pub(super) struct Needs {
    /// None for clang++.
    pub gcc_version: Option<u32>,
    /// Whether it uses a warp function without a mask.
    pub converges: bool,
    pub casts: Casts,
}

impl Needs {
    pub(super) fn of(object: &[u8]) -> object::Result<Self> {
        let file = object::File::parse(object)?;
        let names = || file.symbols().filter_map(|symbol| symbol.name().ok());
        let gcc_version = names().find_map(|name| name.strip_prefix(GCC_MARK)?.parse().ok());
        let mut casts = Casts::None;
        for section in file.sections() {
            if gcc_version.is_some() && section.kind() == SectionKind::Text {
                casts = casts.max(Casts::in_code(section.data()?));
            }
        }
        Ok(Self {
            gcc_version,
            converges: names().any(|name| name == CONVERGED),
            casts,
        })
    }
}
