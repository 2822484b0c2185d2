//! Lists what a source defines, from an object file that has a section for each function and
//! variable.

use std::collections::{HashMap, HashSet};

use object::{
    Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SectionKind, SymbolKind,
};

use super::abi::MAX_SHARED_BYTES;
use super::sections;
use crate::compile::metadata::{References, Usage, Variable};

/// The alignment that the prelude gives to kernels and `__constant__` variables in this pass.
pub(super) const MARK: u64 = 1 << 15;

/// With a number after it, the name of a pointer to a template instance.
pub(super) const INSTANCE_POINTER: &str = "__async_hip_instance_";

#[derive(Default)]
pub(super) struct Definitions {
    pub kernels: Vec<Kernel>,
    /// The symbols of the variables that the host may look up.
    pub globals: Vec<String>,
    pub usage: Usage,
    pub candidates: Vec<Candidate>,
    /// The symbol of a function's `static` that a kernel reaches, and that is set up at its first use.
    pub guarded_static: Option<String>,
    /// The symbols of `extern __shared__` arrays.
    pub dynamic_shared: Vec<String>,
}

pub(super) struct Kernel {
    pub symbol: String,
    pub static_shared_bytes: u64,
    /// The numbers of the instance pointers that point to it.
    pub instances: Vec<usize>,
}

/// A variable that a dynamic initialiser refers to, and that it may therefore initialise.
pub(super) struct Candidate {
    pub symbol: String,
    /// The symbol of a kernel that reaches it.
    pub used_by: Option<String>,
}

impl Definitions {
    /// The error is a message for the compiler's log.
    pub(super) fn of(object: &[u8]) -> Result<Self, String> {
        let definitions = object::File::parse(object)
            .and_then(|file| Self::read(&file))
            .map_err(|error| format!("error: the compiler's output cannot be read: {error}"))?;
        let limit = u64::from(MAX_SHARED_BYTES);
        match definitions
            .kernels
            .iter()
            .find(|kernel| kernel.static_shared_bytes > limit)
        {
            Some(kernel) => Err(format!(
                "error: `{}` uses {} bytes of shared memory, and the limit is {limit}",
                kernel.symbol, kernel.static_shared_bytes
            )),
            None => Ok(definitions),
        }
    }

    /// Whether any symbol is unmangled, and so does not say which namespace it is in.
    pub(super) fn has_plain_symbols(&self) -> bool {
        let kernels = self.kernels.iter().map(|kernel| &kernel.symbol);
        kernels
            .chain(&self.globals)
            .any(|symbol| !symbol.starts_with("_Z"))
    }

    /// Hides a variable that no kernel uses from the host.
    pub(super) fn forget(&mut self, symbol: &str) {
        self.globals.retain(|global| global != symbol);
    }

    fn read(file: &object::File<'_>) -> object::Result<Self> {
        let mut definitions = Self::default();
        let pointers = instance_pointers(file)?;
        let mut references = sections::references(file)?;
        let (mut kernel_sections, mut variables) = (Vec::new(), Vec::new());
        let mut thread_locals = Vec::new();
        for entry in file.symbols() {
            let symbol = entry.name()?.to_owned();
            let Some(index) = entry.section_index() else {
                if entry.kind() == SymbolKind::Tls {
                    definitions.dynamic_shared.push(symbol);
                }
                continue;
            };
            let section = file.section_by_index(index)?;
            let is_marked = section.align() == MARK;
            // A dot marks an alias or a temporary that the compiler made.
            let is_declared = !symbol.contains('.');
            match entry.kind() {
                _ if entry.size() == 0 => {}
                SymbolKind::Text if is_marked && is_declared => {
                    kernel_sections.push(index);
                    definitions.kernels.push(Kernel {
                        symbol,
                        static_shared_bytes: static_shared_bytes(file, &references, index)?,
                        instances: pointers.get(&index).cloned().unwrap_or_default(),
                    });
                }
                SymbolKind::Data if is_writable(&section)? => {
                    if is_declared && is_users_global(&symbol) {
                        definitions.globals.push(symbol.clone());
                    }
                    let variable = Variable {
                        symbol,
                        is_writable: !is_marked,
                        // A guess. For a global, the module's table has the exact answer.
                        may_hold_address: (entry.size() | section.align()).is_multiple_of(8),
                    };
                    variables.push((index, variable));
                }
                SymbolKind::Tls if symbol != "__tls_guard" => thread_locals.push((index, symbol)),
                _ => {}
            }
        }
        sections::add_indirect_calls(file, &kernel_sections, &mut references)?;
        let symbols = definitions
            .kernels
            .iter()
            .map(|kernel| kernel.symbol.as_str());
        let kernels = Vec::from_iter(kernel_sections.into_iter().zip(symbols));

        let initialisers = sections::initialisers(file)?.into_iter();
        let named: HashSet<_> = initialisers.flat_map(|at| references.direct(at)).collect();
        let reached = references.reachable(kernels.iter().map(|&(index, _)| index));
        let all = variables.iter().map(|(index, v)| (index, &v.symbol));
        for (index, symbol) in all.chain(thread_locals.iter().map(|(index, s)| (index, s))) {
            if named.contains(index)
                && (reached.contains(index) || definitions.globals.contains(symbol))
            {
                let mut users = kernels.iter();
                let user = users.find(|&&(at, _)| references.reachable([at]).contains(index));
                definitions.candidates.push(Candidate {
                    symbol: symbol.clone(),
                    used_by: user.map(|&(_, kernel)| kernel.to_owned()),
                });
            }
        }
        let mut used = variables.iter().filter(|(at, _)| reached.contains(at));
        let guard = used.find_map(|(_, variable)| variable.symbol.strip_prefix("_ZGVZ"));
        definitions.guarded_static = guard.map(|name| format!("_ZZ{name}"));
        variables.retain(|(at, v)| reached.contains(at) || definitions.globals.contains(&v.symbol));
        definitions.usage = Usage::new(variables, kernels, &references);
        Ok(definitions)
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
fn static_shared_bytes(
    file: &object::File<'_>,
    references: &References<SectionIndex>,
    kernel: SectionIndex,
) -> object::Result<u64> {
    let mut bytes = 0;
    for index in references.reachable([kernel]) {
        let section = file.section_by_index(index)?;
        let is_thread_local = matches!(
            section.kind(),
            SectionKind::Tls | SectionKind::UninitializedTls
        );
        if is_thread_local && !is_preludes(section.name()?) {
            bytes += section.size();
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
