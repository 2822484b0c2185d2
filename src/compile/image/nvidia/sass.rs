//! Finds the variables that a cubin's kernels reach, where there is no PTX to read.
//!
//! Code takes a variable's address from a slot in constant bank 4, which the driver fills from a
//! relocation. NVIDIA does not document the instructions; `nvdisasm -hex` shows them. Only their
//! constant operand is decoded, and only for the architectures on which that has been compared.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use object::LittleEndian as LE;
use object::elf::{SHF_ALLOC, STT_FUNC, STT_OBJECT};
use object::read::elf::{SectionHeader, Sym};

use crate::compile::image::KernelEntry;
use crate::compile::image::elf::{Elf, Flaw, ReadBudget, Symbol};
use crate::compile::metadata::{References, Usage, Variable};

const ARCHITECTURES: RangeInclusive<u32> = 75..=121;
const INSTRUCTION_BYTES: usize = 16;
const ADDRESS_BANK: u64 = 4;
const SLOT_BYTES: u64 = 8;

const LDC: u64 = 0xb82;
const LDCU: u64 = 0x7ac;
const INDEXED_ULDC: u64 = 0xabb;
const ZERO_REGISTER: u64 = 0xff;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'a> {
    /// The section of a function, with the functions that were copied into it.
    Code(&'a [u8]),
    Data(&'a str),
    Slot(u64),
    /// Refers to what every kernel must be taken to reach.
    Common,
    /// Refers to every variable.
    Anything,
}

pub(super) fn usage(
    elf: &Elf,
    architecture: u32,
    symbols: &[Symbol],
    kernels: &[KernelEntry],
    variables: Vec<(&str, Variable)>,
) -> Result<Usage, Flaw> {
    let is_readable = ARCHITECTURES.contains(&architecture) && !variables.is_empty();
    let kernels = if is_readable { kernels } else { &[] };
    let mut references = References::new();
    if is_readable {
        add_instructions(elf, kernels, &mut references)?;
        add_relocations(elf, symbols, &mut references)?;
    }
    for (name, variable) in &variables {
        references.add(Node::Anything, Node::Data(name));
        // Constant memory is read in place, and not through a slot.
        if !variable.is_writable {
            references.add(Node::Common, Node::Data(name));
        }
    }
    let variables = variables.into_iter().map(|(name, v)| (Node::Data(name), v));
    let kernels = kernels.iter().map(|kernel| &*kernel.symbol);
    let kernels = kernels.map(|symbol| (Node::Code(symbol.as_bytes()), symbol));
    Ok(Usage::new(variables.collect(), kernels, &references))
}

fn add_instructions<'a>(
    elf: &Elf<'a>,
    kernels: &[KernelEntry],
    references: &mut References<Node<'a>>,
) -> Result<(), Flaw> {
    let kernels: HashSet<_> = kernels.iter().map(|k| k.symbol.as_bytes()).collect();
    let mut budget = ReadBudget::of(elf.bytes);
    for section in &elf.sections {
        let Some(name) = section.name.strip_prefix(b".text.") else {
            continue;
        };
        let code = Node::Code(name);
        // A function with a section of its own may be called through a pointer.
        if kernels.contains(name) {
            references.add(code, Node::Common);
        } else {
            references.add(Node::Common, code);
        }
        let (instructions, _) = budget.take(section.data)?.as_chunks();
        for slot in HashSet::<Node>::from_iter(instructions.iter().filter_map(slot_read_by)) {
            references.add(code, slot);
        }
    }
    Ok(())
}

/// Bits that only look like a constant operand add a reference, which is safe.
fn slot_read_by(instruction: &[u8; INSTRUCTION_BYTES]) -> Option<Node<'static>> {
    let word = u128::from_le_bytes(*instruction) as u64;
    let bits = |first: u32, count: u32| word >> first & ((1 << count) - 1);
    let has_immediate = matches!(bits(9, 3), 2 | 4);
    if has_immediate || bits(54, 5) != ADDRESS_BANK {
        return None;
    }
    Some(match (bits(0, 12), bits(24, 8)) {
        (LDCU, ZERO_REGISTER) => Node::Slot(bits(37, 17) / SLOT_BYTES),
        (LDC, ZERO_REGISTER) => Node::Slot(bits(38, 16) / SLOT_BYTES),
        (LDC | LDCU | INDEXED_ULDC, _) => Node::Anything,
        _ => Node::Slot(bits(38, 16) / SLOT_BYTES),
    })
}

fn add_relocations<'a>(
    elf: &Elf<'a>,
    symbols: &[Symbol<'a, '_>],
    references: &mut References<Node<'a>>,
) -> Result<(), Flaw> {
    let node_of = |symbol: &Symbol<'a, '_>| match (
        symbol.entry.st_type(),
        symbol.section.name.strip_prefix(b".text."),
    ) {
        (STT_FUNC, Some(function)) => Node::Code(function),
        (STT_OBJECT, _) => Node::Data(symbol.name),
        _ => Node::Anything,
    };
    let targets: HashMap<_, _> = symbols.iter().map(|s| (s.index, node_of(s))).collect();
    let objects = symbols.iter().filter(|s| s.entry.st_type() == STT_OBJECT);
    let objects: BTreeMap<_, _> = objects
        .map(|s| ((s.section.name, s.entry.st_value(LE)), s))
        .collect();
    for (section, offset, target) in elf.relocations()? {
        // The driver's own functions, such as `vprintf`, are not defined here.
        let Some(&target) = targets.get(&target) else {
            continue;
        };
        let mut holder = objects.range((section.name, 0)..=(section.name, offset));
        let holder =
            (holder.next_back()).filter(|((_, start), s)| offset - start < s.entry.st_size(LE));
        let from = match (section.name.strip_prefix(b".text."), holder) {
            _ if !section.header.sh_flags(LE).contains(SHF_ALLOC) => continue,
            _ if section.name == b".nv.constant4" => Node::Slot(offset / SLOT_BYTES),
            (Some(function), _) => Node::Code(function),
            (None, Some((_, symbol))) => Node::Data(symbol.name),
            (None, None) => Node::Common,
        };
        references.add(from, target);
    }
    Ok(())
}
