//! How a task's arguments lie in memory. `tasks/record.h` is the device's side of this.
//!
//! A record is two words, then the arguments as a kernel would get them, in whole [`Unit`]s.

/// The widest load that a GPU thread can make.
pub(super) type Unit = [u32; 4];

/// The word of a record's first unit that has its thread count.
pub(super) const THREADS: usize = 0;
/// In a table, the word that has the first block that the record stands for.
pub(super) const FIRST_BLOCK: usize = 1;
/// In a spawner's queue, the word that says which task it is.
pub(super) const TAG: usize = 1;
pub(super) const HEADER_BYTES: usize = 8;

pub(super) fn units_for(argument_bytes: usize) -> usize {
    (HEADER_BYTES + argument_bytes).div_ceil(size_of::<Unit>())
}

/// FNV-1a of a task's name without its namespaces, which a macro does not know.
pub(super) fn tag_of(name: &str) -> u32 {
    let own = name.rsplit("::").next().unwrap_or(name);
    own.bytes().fold(2_166_136_261, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(16_777_619)
    })
}
