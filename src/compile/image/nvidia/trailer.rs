//! Lists the symbols of a cubin that look like variables but are constants.
//!
//! We learn them while compiling, and a cubin has no place for them. So the list follows the last
//! byte of the ELF file, where no driver or tool looks: the names, their length in bytes, and a
//! mark.

use std::collections::HashSet;

const MARK: &[u8] = b"async-hip constants";

/// Keeps `constants` from being reported as globals of `cubin`.
pub(crate) fn mark_constants(cubin: &mut Vec<u8>, constants: &[&str]) {
    if !constants.is_empty() {
        let names = constants.join(" ");
        cubin.extend(names.as_bytes());
        cubin.extend((names.len() as u64).to_le_bytes());
        cubin.extend(MARK);
    }
}

/// The ELF file, and the constants that are listed after it.
pub(super) fn split(bytes: &[u8]) -> (&[u8], HashSet<&str>) {
    let with_trailer = || {
        let (rest, len) = bytes.strip_suffix(MARK)?.split_last_chunk()?;
        let len = usize::try_from(u64::from_le_bytes(*len)).ok()?;
        let (elf, names) = rest.split_at(rest.len().checked_sub(len)?);
        Some((elf, str::from_utf8(names).ok()?.split(' ').collect()))
    };
    with_trailer().unwrap_or((bytes, HashSet::new()))
}
