//! Lists what a source defines, from an object file with one function or variable a section.

use std::collections::{HashMap, HashSet};

use object::{
    Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SectionKind, SymbolKind,
};

use crate::driver::cpu::abi::MAX_SHARED_BYTES;

/// The alignment that the prelude gives to kernels and `__constant__` variables in this pass.
pub(super) const MARK: u64 = 1 << 15;

/// With a number after it, the name of a pointer to a template instance.
pub(super) const INSTANCE_POINTER: &str = "__async_hip_instance_";

#[derive(Default)]
pub(super) struct Survey {
    pub kernels: Vec<Kernel>,
    pub globals: Vec<Global>,
    /// The symbols of `extern __shared__` arrays.
    pub dynamic_shared: Vec<String>,
}

pub(super) struct Kernel {
    pub symbol: String,
    pub static_shared_bytes: u64,
    /// The numbers of the instance pointers that point to it.
    pub instances: Vec<usize>,
}

pub(super) struct Global {
    pub symbol: String,
    pub is_constant: bool,
}

impl Survey {
    /// The error is a message for the compiler's log.
    pub(super) fn of(object: &[u8]) -> Result<Self, String> {
        let survey = object::File::parse(object)
            .and_then(|file| Self::read(&file))
            .map_err(|error| format!("error: the compiler's output cannot be read: {error}"))?;
        let limit = u64::from(MAX_SHARED_BYTES);
        match survey
            .kernels
            .iter()
            .find(|kernel| kernel.static_shared_bytes > limit)
        {
            Some(kernel) => Err(format!(
                "error: `{}` uses {} bytes of shared memory, and the limit is {limit}",
                kernel.symbol, kernel.static_shared_bytes
            )),
            None => Ok(survey),
        }
    }

    /// Whether any symbol is unmangled, and so does not say which namespace it is in.
    pub(super) fn has_plain_symbols(&self) -> bool {
        let kernels = self.kernels.iter().map(|kernel| &kernel.symbol);
        let globals = self.globals.iter().map(|global| &global.symbol);
        kernels
            .chain(globals)
            .any(|symbol| !symbol.starts_with("_Z"))
    }

    fn read(file: &object::File<'_>) -> object::Result<Self> {
        let mut survey = Self::default();
        let pointers = instance_pointers(file)?;
        for entry in file.symbols() {
            let symbol = entry.name()?.to_owned();
            let Some(index) = entry.section_index() else {
                if entry.kind() == SymbolKind::Tls {
                    survey.dynamic_shared.push(symbol);
                }
                continue;
            };
            let section = file.section_by_index(index)?;
            let is_marked = section.align() == MARK;
            match entry.kind() {
                // A dot marks an alias that the compiler made.
                _ if symbol.contains('.') || entry.size() == 0 => {}
                SymbolKind::Text if is_marked => survey.kernels.push(Kernel {
                    symbol,
                    static_shared_bytes: static_shared_bytes(file, index)?,
                    instances: pointers.get(&index).cloned().unwrap_or_default(),
                }),
                SymbolKind::Data if is_writable(&section)? && is_users_global(&symbol) => {
                    survey.globals.push(Global {
                        symbol,
                        is_constant: is_marked,
                    });
                }
                _ => {}
            }
        }
        Ok(survey)
    }
}

/// The numbers of the instance pointers, by the section that they point to.
fn instance_pointers(file: &object::File<'_>) -> object::Result<HashMap<SectionIndex, Vec<usize>>> {
    let mut pointers: HashMap<_, Vec<_>> = HashMap::new();
    for entry in file.symbols() {
        let number = entry.name()?.strip_prefix(INSTANCE_POINTER).map(str::parse);
        let (Some(Ok(number)), Some(index)) = (number, entry.section_index()) else {
            continue;
        };
        for (offset, relocation) in file.section_by_index(index)?.relocations() {
            if offset == entry.address()
                && let RelocationTarget::Symbol(target) = relocation.target()
                && let Some(section) = file.symbol_by_index(target)?.section_index()
            {
                pointers.entry(section).or_default().push(number);
            }
        }
    }
    Ok(pointers)
}

fn is_writable(section: &object::Section<'_, '_>) -> object::Result<bool> {
    let is_data = matches!(
        section.kind(),
        SectionKind::Data | SectionKind::UninitializedData
    );
    Ok(is_data && !section.name()?.starts_with(".data.rel.ro"))
}

/// Rules out functions' own statics, guards, tables, and the standard library's variables.
fn is_users_global(symbol: &str) -> bool {
    let others = ["_ZZ", "_ZG", "_ZT", "_ZSt", "_ZNSt", "_ZN9__gnu_cxx"];
    !others.iter().any(|prefix| symbol.starts_with(prefix))
}

/// Adds up the `__shared__` variables that a kernel can reach, through any calls.
fn static_shared_bytes(file: &object::File<'_>, kernel: SectionIndex) -> object::Result<u64> {
    let mut bytes = 0;
    let mut seen = HashSet::from([kernel]);
    let mut unvisited = vec![kernel];
    while let Some(index) = unvisited.pop() {
        let section = file.section_by_index(index)?;
        let is_thread_local = matches!(
            section.kind(),
            SectionKind::Tls | SectionKind::UninitializedTls
        );
        if is_thread_local && !is_preludes(section.name()?) {
            bytes += section.size();
        }
        for (_, relocation) in section.relocations() {
            if let RelocationTarget::Symbol(target) = relocation.target() {
                let target = file.symbol_by_index(target)?.section_index();
                unvisited.extend(target.filter(|&target| seen.insert(target)));
            }
        }
    }
    Ok(bytes)
}

fn is_preludes(section_name: &str) -> bool {
    let own = [
        "_ZN11__async_hip",
        "_ZL9threadIdx",
        "_ZL8blockIdx",
        "_ZL8blockDim",
        "_ZL7gridDim",
    ];
    own.iter().any(|symbol| section_name.contains(symbol))
}
