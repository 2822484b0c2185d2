//! Removes a library's constructors and destructors, which the system's loader would run.

use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{NativeEndian as NE, Object, RelocationFlags};

/// The error is a message for the compiler's log.
pub(super) fn remove(library: &mut [u8]) -> Result<(), String> {
    let unreadable = |error| format!("error: the compiler's output cannot be read: {error}");
    if has_resolver(library).map_err(unreadable)? {
        return Err(
            "error: `ifunc` and `target_clones` run code on the host when a module is \
                    loaded, and are not supported"
                .to_owned(),
        );
    }
    if let Some((start, entries)) = inert_dynamic_segment(library).map_err(unreadable)? {
        library[start..][..entries.len()].copy_from_slice(&entries);
    }
    Ok(())
}

fn has_resolver(library: &[u8]) -> object::Result<bool> {
    let file = object::File::parse(library)?;
    let indirect = match file.architecture() {
        object::Architecture::Aarch64 => elf::R_AARCH64_IRELATIVE,
        _ => elf::R_X86_64_IRELATIVE,
    };
    let mut relocations = file.dynamic_relocations().into_iter().flatten();
    Ok(relocations.any(|(_, each)| each.flags() == RelocationFlags::Elf { r_type: indirect }))
}

/// Where the dynamic segment starts, and its bytes without the entries that name code to run.
fn inert_dynamic_segment(library: &[u8]) -> object::Result<Option<(usize, Vec<u8>)>> {
    let starts_code = [
        elf::DT_INIT,
        elf::DT_FINI,
        elf::DT_PREINIT_ARRAY,
        elf::DT_PREINIT_ARRAYSZ,
        elf::DT_INIT_ARRAY,
        elf::DT_INIT_ARRAYSZ,
        elf::DT_FINI_ARRAY,
        elf::DT_FINI_ARRAYSZ,
    ];
    for segment in FileHeader64::<NE>::parse(library)?.program_headers(NE, library)? {
        if let Some(entries) = segment.dynamic(NE, library)? {
            let kept = entries
                .iter()
                .filter(|e| !starts_code.contains(&e.d_tag(NE)));
            let mut bytes = Vec::from_iter(kept.flat_map(object::pod::bytes_of).copied());
            // Zeros are the entry that ends the list.
            bytes.resize(size_of_val(entries), 0);
            return Ok(Some((segment.p_offset(NE) as usize, bytes)));
        }
    }
    Ok(None)
}
