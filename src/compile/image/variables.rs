//! A binary's variables, as its symbols show them.

use object::LittleEndian as LE;
use object::elf::SHT_NOBITS;
use object::read::elf::{SectionHeader, Sym};

use super::elf::Symbol;
use crate::compile::metadata::Variable;

/// A variable that the driver can find, and that a reset must therefore write.
#[derive(Debug)]
pub(crate) struct Storage {
    pub symbol: String,
    pub starts_as_zeros: bool,
}

impl Storage {
    pub(super) fn of(symbol: &Symbol) -> Self {
        Self {
            symbol: symbol.name.to_owned(),
            starts_as_zeros: symbol.section.header.sh_type(LE) == SHT_NOBITS,
        }
    }
}

/// A binary has no types, so whatever has the size and alignment for an address may hold one.
pub(super) fn variable(symbol: &Symbol, is_writable: bool) -> Variable {
    let (entry, section) = (symbol.entry, symbol.section.header);
    let layout = entry.st_size(LE) | entry.st_value(LE) | section.sh_addralign(LE);
    Variable {
        symbol: symbol.name.to_owned(),
        is_writable,
        may_hold_address: layout.is_multiple_of(size_of::<u64>() as u64),
    }
}

/// Whether a data symbol is a variable that the source declares outside any function.
///
/// Compilers add strings, tables and descriptors under names that C++ reserves or cannot spell.
pub(crate) fn is_source_variable(symbol: &str) -> bool {
    // The mangled prefixes are for statics in functions, virtual tables and initialisation guards.
    const PREFIXES: [&str; 4] = ["__", "_ZZ", "_ZT", "_ZG"];
    // NVRTC puts its headers' constants in a namespace whose name starts like this.
    let is_internal = symbol.strip_prefix("_ZN").is_some_and(|nested| {
        nested
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .starts_with("_INTERNAL_")
    });
    !(symbol.is_empty()
        || is_internal
        || is_compilers_constant(symbol)
        || symbol.contains(['$', '.'])
        || PREFIXES.iter().any(|prefix| symbol.starts_with(prefix)))
}

/// Whether a symbol is known to be data that nothing changes, though it lies in writable memory.
pub(crate) fn is_compilers_constant(symbol: &str) -> bool {
    const PREFIXES: [&str; 6] = [
        "$str",
        "__const_$",
        "__cudart_",
        "__hip_cuid_",
        "__unnamed_",
        "_ZT",
    ];
    // hiprtc adds one for each template instance that it is asked for.
    symbol.contains("__amdgcn_name_expr_")
        || symbol.ends_with("__PRETTY_FUNCTION__")
        || PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
}
