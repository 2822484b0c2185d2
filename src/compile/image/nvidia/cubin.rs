//! NVIDIA's ELF binaries.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{SHT_SYMTAB, STT_FUNC, STT_OBJECT};
use object::read::elf::{FileHeader, Sym};

use super::capability::{ComputeCapability, Reach};
use super::{attributes, sass, trailer};
use crate::compile::image::elf::{Elf, Flaw, ReadBudget, Symbol};
use crate::compile::image::variables::{Storage, is_compilers_constant, variable};
use crate::compile::image::{Binary, Format, KernelEntry, Refusal, is_source_variable};

/// Up to CUDA 12 for architectures before `sm_100`. Later versions lay out the flags differently.
const OLD_ABI_VERSION: u8 = 7;
const OLD_ABI_EXACT_FLAG: u32 = 0x800;
const EXACT_FLAG: u32 = 0x8;
/// In a symbol's `st_other`: the function is a kernel.
const ENTRY_FLAG: u8 = 0x10;

pub(super) fn read(device: ComputeCapability, bytes: &[u8]) -> Result<Binary<'_>, Refusal> {
    let format = Format::Cubin;
    let damaged = |flaw: Flaw| Refusal::damaged(format, flaw);

    let (bytes, constants) = trailer::split(bytes);
    let elf = Elf::parse(bytes).map_err(damaged)?;
    if elf.is_relocatable() {
        return Err(Refusal(format!("{format} that is not linked")));
    }
    let architecture = architecture(&elf).map_err(damaged)?;
    if !device.runs_cubin_for(architecture) {
        return Err(Refusal::made_for(format, architecture));
    }
    let symbols = elf.symbols(SHT_SYMTAB).map_err(damaged)?;
    let kernels = kernels(&elf, &symbols).map_err(damaged)?;
    let variables = symbols.iter().filter(|s| !constants.contains(s.name));
    let variables =
        Vec::from_iter(variables.filter_map(|symbol| Some((symbol, is_writable(symbol)?))));
    let listed = (variables.iter()).map(|&(s, is_writable)| (s.name, variable(s, is_writable)));
    let usage = sass::usage(
        &elf,
        architecture.number,
        &symbols,
        &kernels,
        listed.collect(),
    );
    let names = variables.iter().map(|(symbol, _)| symbol.name);
    let globals = names
        .filter(|name| is_source_variable(name))
        .map(str::to_owned);
    Ok(Binary {
        elf: bytes.into(),
        kernels,
        globals: globals.collect(),
        usage: usage.map_err(damaged)?,
        storage: variables.iter().map(|(s, _)| Storage::of(s)).collect(),
        unexported: Vec::new(),
    })
}

fn architecture(elf: &Elf) -> Result<ComputeCapability, Flaw> {
    let flags = elf.header.e_flags(LE).0;
    let (number, mut exact) = if elf.header.e_ident.abi_version <= OLD_ABI_VERSION {
        (flags & 0xff, flags & OLD_ABI_EXACT_FLAG != 0)
    } else {
        ((flags >> 8) & 0xff, flags & EXACT_FLAG != 0)
    };
    // CUDA 13 leaves the flag clear, and writes an attribute instead.
    if let Some(section) = elf
        .sections
        .iter()
        .find(|section| section.name == b".nv.compat")
    {
        exact |= attributes::needs_exact_architecture(section.data)?;
    }
    let reach = if exact { Reach::Exact } else { Reach::All };
    Ok(ComputeCapability { number, reach })
}

fn kernels(elf: &Elf, symbols: &[Symbol]) -> Result<Vec<KernelEntry>, Flaw> {
    let attributes_by_function: HashMap<&[u8], &[u8]> = elf
        .sections
        .iter()
        .filter_map(|section| Some((section.name.strip_prefix(b".nv.info.")?, section.data)))
        .collect();
    let mut budget = ReadBudget::of(elf.bytes);
    let printf = elf.symbol_index("vprintf")?;
    let mut kernels = Vec::new();
    for Symbol { name, entry, .. } in symbols {
        if entry.st_type() == STT_FUNC && entry.st_other().0 & ENTRY_FLAG != 0 {
            let section = attributes_by_function
                .get(name.as_bytes())
                .ok_or_else(|| format!("the kernel `{name}` has no attributes"))?;
            let parameters = attributes::parameters(budget.take(section)?)?;
            kernels.push(KernelEntry {
                prints: printf.map_or(Ok(false), |symbol| attributes::calls(section, symbol))?,
                ..KernelEntry::new(name, parameters)?
            });
        }
    }
    Ok(kernels)
}

/// Whether kernels may change it. `None` unless it is a variable that they or the host can change.
fn is_writable(symbol: &Symbol) -> Option<bool> {
    if symbol.entry.st_type() != STT_OBJECT || is_compilers_constant(symbol.name) {
        return None;
    }
    match symbol.section.name {
        b".nv.global" | b".nv.global.init" => Some(true),
        // The other banks hold arguments and the compiler's own constants.
        b".nv.constant3" if is_source_variable(symbol.name) => Some(false),
        _ => None,
    }
}
