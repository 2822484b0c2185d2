//! The references between the sections of an object file with one function or variable in each.

use std::collections::HashSet;

use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SectionKind,
};

use crate::compile::metadata::References;

/// No section has this index. It stands for whichever function a call through a pointer leads to.
const CALLED_INDIRECTLY: SectionIndex = SectionIndex(0);

/// What each section names: the functions that it calls, and all whose address it takes.
pub(super) fn references(file: &object::File<'_>) -> object::Result<References<SectionIndex>> {
    let mut references = References::new();
    for section in file.sections() {
        for (_, target) in targets(file, &section)? {
            references.add(section.index(), target);
        }
    }
    Ok(references)
}

/// Adds the calls through pointers, which one kernel may have left in a buffer for another.
pub(super) fn add_indirect_calls(
    file: &object::File<'_>,
    kernels: &[SectionIndex],
    references: &mut References<SectionIndex>,
) -> object::Result<()> {
    let is_code = |section: &object::Section<'_, '_>| section.kind() == SectionKind::Text;
    for index in references.reachable(kernels.iter().copied()) {
        let section = file.section_by_index(index)?;
        let code = if is_code(&section) {
            section.data()?
        } else {
            &[]
        };
        if may_call_indirectly(file.architecture(), code) {
            references.add(index, CALLED_INDIRECTLY);
        }
        for (offset, target) in targets(file, &section)? {
            if is_code(&file.section_by_index(target)?)
                && !is_call(file.architecture(), code, offset as usize)
            {
                references.add(CALLED_INDIRECTLY, target);
            }
        }
    }
    Ok(())
}

/// The sections of the functions that compilers generate to initialise variables at run time.
pub(super) fn initialisers(file: &object::File<'_>) -> object::Result<HashSet<SectionIndex>> {
    const NAMES: [&str; 5] = [
        "_GLOBAL__sub_I",
        "_GLOBAL__I",
        "__static_initialization_and_destruction",
        "__cxx_global_var_init",
        "__tls_init",
    ];
    let mut sections = HashSet::new();
    for symbol in file.symbols() {
        let name = symbol.name()?;
        if NAMES.iter().any(|known| name.contains(known)) {
            sections.extend(symbol.section_index());
        }
    }
    Ok(sections)
}

/// Each relocation's offset, and the section that it points into.
fn targets(
    file: &object::File<'_>,
    section: &object::Section<'_, '_>,
) -> object::Result<Vec<(u64, SectionIndex)>> {
    let mut targets = Vec::new();
    for (offset, relocation) in section.relocations() {
        if let RelocationTarget::Symbol(target) = relocation.target() {
            let target = file.symbol_by_index(target)?.section_index();
            targets.extend(target.map(|target| (offset, target)));
        }
    }
    Ok(targets)
}

/// Whether the relocation at `offset` is the target of a direct call.
fn is_call(architecture: Architecture, code: &[u8], offset: usize) -> bool {
    match architecture {
        Architecture::X86_64 => code.get(offset.wrapping_sub(1)) == Some(&0xe8),
        Architecture::Aarch64 => code.get(offset + 3).is_some_and(|top| top & 0xfc == 0x94),
        _ => false,
    }
}

/// Bytes that only look like such a call add a reference, which is safe.
fn may_call_indirectly(architecture: Architecture, code: &[u8]) -> bool {
    match architecture {
        Architecture::X86_64 => (code.windows(2)).any(|op| op[0] == 0xff && op[1] & 0x38 == 0x10),
        Architecture::Aarch64 => {
            let is_blr = |word: &[u8; 4]| u32::from_le_bytes(*word) & !0x3e0 == 0xd63f_0000;
            code.as_chunks().0.iter().any(is_blr)
        }
        _ => !code.is_empty(),
    }
}
