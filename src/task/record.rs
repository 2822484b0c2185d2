//! How a task's arguments lie in memory. `tasks/record.h` is the device's side of this.
//!
//! A record is two words, then the arguments as a kernel would get them, in whole [`Unit`]s.

/// The widest load that a GPU thread can make.
pub(super) type Unit = [u32; 4];

/// The word of a record's first unit that has its thread count.
pub(super) const THREADS: usize = 0;
/// In a table, the word that has the first block that the record stands for.
pub(super) const FIRST_BLOCK: usize = 1;
pub(super) const HEADER_BYTES: usize = 8;

pub(super) fn units_for(argument_bytes: usize) -> usize {
    (HEADER_BYTES + argument_bytes).div_ceil(size_of::<Unit>())
}
