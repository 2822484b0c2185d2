//! The memory of a module's library that its kernels can change.
//!
//! A function's static variable has no name outside it, and the optimiser may have split it up. So
//! a reset restores whole sections.

use std::ops::Range;
use std::slice;

use object::elf::{self, FileHeader64};
use object::read::elf::{ElfFile, ProgramHeader, SectionHeader};
use object::{NativeEndian as NE, Object, ObjectSymbol};

use crate::backend::module::InitialValue;
use crate::compile::cpu::abi::MODULE_SYMBOL;
use crate::error::{Error, Result};

/// Addresses as the file has them.
pub(super) struct Layout {
    table: usize,
    /// Each with whether it starts as zeros.
    sections: Vec<(Range<usize>, bool)>,
}

impl Layout {
    pub(super) fn of(library: &[u8]) -> Result<Self> {
        let file = ElfFile::<FileHeader64<NE>>::parse(library)
            .map_err(|error| Error::invalid_module(format!("it cannot be read: {error}")))?;
        let table = (file
            .dynamic_symbols()
            .find(|s| s.name() == Ok(MODULE_SYMBOL)))
        .ok_or_else(|| Error::invalid_module("it has no table of kernels"))?;
        let span = |start: u64, bytes: u64| start as usize..(start + bytes) as usize;
        // The loader makes this part read-only once it has filled in its addresses.
        let mut segments = file.elf_program_headers().iter();
        let protected = segments.find(|segment| segment.p_type(NE) == elf::PT_GNU_RELRO);
        let protected = protected.map_or(0..0, |s| span(s.p_vaddr(NE), s.p_memsz(NE)));

        let sections = file.elf_section_table().iter().filter_map(|section| {
            let (flags, kind) = (section.sh_flags(NE), section.sh_type(NE));
            let range = span(section.sh_addr(NE), section.sh_size(NE));
            let is_data = flags.contains(elf::SHF_WRITE | elf::SHF_ALLOC)
                && !flags.contains(elf::SHF_TLS)
                && matches!(kind, elf::SHT_PROGBITS | elf::SHT_NOBITS);
            (is_data && !range.is_empty() && !protected.contains(&range.start))
                .then_some((range, kind == elf::SHT_NOBITS))
        });
        Ok(Self {
            table: table.address() as usize,
            sections: sections.collect(),
        })
    }

    /// # Safety
    /// `table` is the [`MODULE_SYMBOL`] of this library, which is open and not in use.
    pub(super) unsafe fn initial_values(&self, table: *const u8) -> Vec<InitialValue> {
        let read = |(range, is_zeroed): &(Range<usize>, bool)| {
            let address = table.expose_provenance() - self.table + range.start;
            let start = std::ptr::with_exposed_provenance::<u8>(address);
            // SAFETY: the loader has mapped the section there, and nothing writes to it.
            let contents = || unsafe { slice::from_raw_parts(start, range.len()) }.to_vec();
            InitialValue {
                address,
                bytes: range.len(),
                contents: (!is_zeroed).then(contents),
            }
        };
        self.sections.iter().map(read).collect()
    }
}
