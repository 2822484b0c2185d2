//! A code object's variables, and the kernels whose code shows that they reach none.
//!
//! Code finds a variable or a function by adding to the program counter. The linker has folded
//! constant indices into that sum, so it does not tell which variable is meant.

use std::collections::{BTreeMap, HashMap, HashSet};

use object::LittleEndian as LE;
use object::elf::{SHF_WRITE, SHT_SYMTAB, STT_FUNC, STT_OBJECT};
use object::read::elf::{SectionHeader, Sym};

use crate::compile::image::elf::{Elf, Flaw, ReadBudget, Symbol};
use crate::compile::image::variables::{Storage, is_compilers_constant, variable};
use crate::compile::image::{KernelEntry, is_source_variable};
use crate::compile::metadata::{Usage, Variable};

/// With a number after it, a second name under which the runtime can find a static variable.
pub(crate) const ALIAS: &str = "__async_hip_static_";

/// Stands for the static variables of a code object whose symbols were stripped.
const UNNAMED: &str = "<unnamed>";

pub(super) struct Variables {
    pub usage: Usage,
    pub storage: Vec<Storage>,
    pub unexported: Vec<String>,
}

pub(super) fn read(
    elf: &Elf,
    processor: &str,
    exported: &[Symbol],
    kernels: &[KernelEntry],
) -> Result<Variables, Flaw> {
    // ROCm 6 puts `__constant__` variables in the same writable sections as `__device__` ones.
    // Only the list that our own compilations attach tells them apart.
    let is_writable = |symbol: &Symbol| symbol.section.header.sh_flags(LE).contains(SHF_WRITE);
    let can_change = |symbol: &&Symbol| {
        symbol.entry.st_type() == STT_OBJECT
            && !is_compilers_constant(symbol.name)
            && (is_writable(symbol) || is_source_variable(symbol.name))
    };
    let stored = Vec::from_iter(exported.iter().filter(can_change));
    let named = stored.iter().filter(|s| !s.name.starts_with(ALIAS));
    let mut variables = Vec::from_iter(named.map(|s| variable(s, is_writable(s))));

    let mut unexported = Vec::new();
    if (elf.sections.iter()).any(|section| section.header.sh_type(LE) == SHT_SYMTAB) {
        let names: HashSet<_> = exported.iter().map(|symbol| symbol.name).collect();
        let addresses: HashSet<_> = stored.iter().map(|s| s.entry.st_value(LE)).collect();
        let all = elf.symbols(SHT_SYMTAB)?;
        let statics = all
            .iter()
            .filter(|s| is_writable(s) && !names.contains(s.name));
        for symbol in statics.filter(can_change) {
            variables.push(variable(symbol, true));
            if !addresses.contains(&symbol.entry.st_value(LE)) {
                unexported.push(symbol.name.to_owned());
            }
        }
    } else if has_unnamed_data(elf, exported) {
        unexported.push(UNNAMED.to_owned());
        variables.push(Variable {
            symbol: UNNAMED.to_owned(),
            is_writable: true,
            may_hold_address: true,
        });
    }
    let kernels = if variables.is_empty() { &[] } else { kernels };
    Ok(Variables {
        usage: Usage {
            kernels: self_contained(elf, processor, exported, kernels)?,
            variables,
        },
        storage: stored.into_iter().map(Storage::of).collect(),
        unexported,
    })
}

fn has_unnamed_data(elf: &Elf, exported: &[Symbol]) -> bool {
    let is_data = |name: &[u8]| matches!(name, b".data" | b".bss");
    let sections = elf.sections.iter().filter(|section| is_data(section.name));
    let symbols = exported.iter().filter(|s| is_data(s.section.name));
    let bytes: u128 = sections.map(|s| u128::from(s.header.sh_size(LE))).sum();
    bytes > symbols.map(|s| u128::from(s.entry.st_size(LE))).sum()
}

/// The kernels that neither read the program counter nor call anything.
fn self_contained(
    elf: &Elf,
    processor: &str,
    exported: &[Symbol],
    kernels: &[KernelEntry],
) -> Result<BTreeMap<String, Vec<usize>>, Flaw> {
    let mut found = BTreeMap::new();
    let Some(get_pc) = get_pc_opcode(processor) else {
        return Ok(found);
    };
    // `s_getpc_b64`, `s_setpc_b64` and `s_swappc_b64`, which are numbered in a row.
    let uses_counter = |word: &[u8; 4]| {
        const SOP1: u32 = 0b1_0111_1101;
        u32::from_le_bytes(*word) >> 23 == SOP1 && (get_pc..get_pc + 3).contains(&word[1])
    };
    let functions = exported.iter().filter(|s| s.entry.st_type() == STT_FUNC);
    let functions: HashMap<_, _> = functions.map(|symbol| (symbol.name, symbol)).collect();
    let mut budget = ReadBudget::of(elf.bytes);
    for KernelEntry { symbol, .. } in kernels {
        let code = functions
            .get(&**symbol)
            .and_then(|symbol| symbol.contents());
        if let Some(code) = code.filter(|code| !code.is_empty())
            && !budget.take(code)?.as_chunks().0.iter().any(uses_counter)
        {
            found.insert(symbol.clone(), Vec::new());
        }
    }
    Ok(found)
}

fn get_pc_opcode(processor: &str) -> Option<u8> {
    let generations = [
        ("gfx9", 0x1c),
        ("gfx10", 0x1f),
        ("gfx11", 0x47),
        ("gfx120", 0x47),
    ];
    let mut generations = generations.into_iter();
    Some(generations.find(|(name, _)| processor.starts_with(name))?.1)
}
