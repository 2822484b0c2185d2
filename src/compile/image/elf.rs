//! The ELF container that code objects and cubins share.

use std::fmt;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64, SectionType, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};

type Header = FileHeader64<LE>;

/// What is wrong inside a file.
pub(super) struct Flaw(String);

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Flaw {
    fn from(cause: E) -> Self {
        Self(cause.into().to_string())
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A file whose headers, sections and segments all lie within its bytes.
///
/// Drivers are given a pointer with no length, and read wherever the headers send them.
pub(super) struct Elf<'a> {
    pub bytes: &'a [u8],
    pub header: &'a Header,
    pub sections: Vec<Section<'a>>,
    table: SectionTable<'a, Header>,
}

pub(super) struct Section<'a> {
    pub name: &'a [u8],
    pub header: &'a SectionHeader64<LE>,
    pub data: &'a [u8],
}

/// A symbol that the file defines.
pub(super) struct Symbol<'a, 'elf> {
    pub name: &'a str,
    /// Its place in its table.
    pub index: usize,
    pub entry: &'a Sym64<LE>,
    pub section: &'elf Section<'a>,
}

impl<'a> Symbol<'a, '_> {
    /// The bytes that it names in a linked file.
    pub(super) fn contents(&self) -> Option<&'a [u8]> {
        let start = (self.entry.st_value(LE)).checked_sub(self.section.header.sh_addr(LE))?;
        let rest = self.section.data.get(usize::try_from(start).ok()?..)?;
        rest.get(..usize::try_from(self.entry.st_size(LE)).ok()?)
    }
}

impl<'a> Elf<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, Flaw> {
        let header = Header::parse(bytes)?;
        header.endian()?;
        check_segments(header, bytes)?;

        let table = header.sections(LE, bytes)?;
        if table.is_empty() {
            return Err("it has no sections".into());
        }
        let mut names = ReadBudget::of(bytes);
        let mut sections = Vec::new();
        for section in table.iter() {
            if section.sh_link(LE) as usize >= table.len() {
                return Err("a section refers to one that does not exist".into());
            }
            sections.push(Section {
                name: names.take(table.section_name(LE, section)?)?,
                header: section,
                data: section.data(LE, bytes)?,
            });
        }
        Ok(Self {
            bytes,
            header,
            sections,
            table,
        })
    }

    /// Whether a linker has yet to make it loadable.
    pub(super) fn is_relocatable(&self) -> bool {
        self.header.e_type(LE) == elf::ET_REL
    }

    /// The symbols that the table of type `kind` defines in a section.
    pub(super) fn symbols(&self, kind: SectionType) -> Result<Vec<Symbol<'a, '_>>, Flaw> {
        let table = self.table.symbols(LE, self.bytes, kind)?;
        if table.is_empty() {
            return Err("it has no symbol table".into());
        }
        let mut names = ReadBudget::of(self.bytes);
        let mut symbols = Vec::new();
        for (index, entry) in table.enumerate() {
            let name = str::from_utf8(names.take(entry.name(LE, table.strings())?)?)?;
            if let Some(section) = table.symbol_section(LE, entry, index)? {
                let section = self
                    .sections
                    .get(section.0)
                    .ok_or("a symbol is in no section")?;
                symbols.push(Symbol {
                    name,
                    index: index.0,
                    entry,
                    section,
                });
            }
        }
        Ok(symbols)
    }

    /// The index of the symbol called `name`, whether or not it is defined here.
    pub(super) fn symbol_index(&self, name: &str) -> Result<Option<usize>, Flaw> {
        let table = self.table.symbols(LE, self.bytes, elf::SHT_SYMTAB)?;
        let mut names = ReadBudget::of(self.bytes);
        for (index, entry) in table.enumerate() {
            if names.take(entry.name(LE, table.strings())?)? == name.as_bytes() {
                return Ok(Some(index.0));
            }
        }
        Ok(None)
    }

    /// For each relocation, the section and the offset that it changes, and its symbol's index in
    /// the `SHT_SYMTAB` table.
    pub(super) fn relocations(&self) -> Result<Vec<(&Section<'a>, u64, usize)>, Flaw> {
        let mut budget = ReadBudget::of(self.bytes);
        let mut relocations = Vec::new();
        for Section { header, data, .. } in &self.sections {
            // Both kinds start with an offset, a type and a symbol.
            let entry_bytes = match header.sh_type(LE) {
                elf::SHT_REL => size_of::<elf::Rel64<LE>>(),
                elf::SHT_RELA => size_of::<elf::Rela64<LE>>(),
                _ => continue,
            };
            let symbols = self.sections[header.sh_link(LE) as usize].header;
            if symbols.sh_type(LE) != elf::SHT_SYMTAB {
                continue;
            }
            let changed = (self.sections.get(header.sh_info(LE) as usize))
                .ok_or("relocations are for a section that does not exist")?;
            for entry in budget.take(data)?.chunks_exact(entry_bytes) {
                let words = entry.as_chunks().0;
                let [offset, info] = [words[0], words[1]].map(u64::from_le_bytes);
                relocations.push((changed, offset, (info >> 32) as usize));
            }
        }
        Ok(relocations)
    }

    /// The contents of the first note with this owner and type.
    pub(super) fn note(&self, owner: &[u8], kind: u32) -> Result<Option<&'a [u8]>, Flaw> {
        let mut searched = ReadBudget::of(self.bytes);
        for section in &self.sections {
            let Some(mut notes) = section.header.notes(LE, self.bytes)? else {
                continue;
            };
            searched.take(section.data)?;
            while let Some(note) = notes.next()? {
                if note.name() == owner && note.n_type(LE).0 == kind {
                    return Ok(Some(note.desc()));
                }
            }
        }
        Ok(None)
    }
}

fn check_segments(header: &Header, bytes: &[u8]) -> Result<(), Flaw> {
    let segments = header.program_headers(LE, bytes)?;
    // `object` takes an offset of zero to mean none, where a driver may trust the count.
    if segments.len() != usize::from(header.e_phnum(LE)) {
        return Err("its segment table is missing".into());
    }
    for segment in segments {
        let (offset, size) = segment.file_range(LE);
        if offset.saturating_add(size) > bytes.len() as u64 {
            return Err("a segment lies beyond its end".into());
        }
        if segment.p_type(LE) == elf::PT_LOAD && size > segment.p_memsz(LE) {
            return Err("a segment is larger than its place in memory".into());
        }
    }
    Ok(())
}

/// Limits what is read through one table to the size of the file. Entries that all point at the
/// same long run of bytes could otherwise cost quadratic time and memory.
pub(super) struct ReadBudget(usize);

impl ReadBudget {
    pub(super) fn of(file: &[u8]) -> Self {
        Self(file.len())
    }

    pub(super) fn take<'a>(&mut self, part: &'a [u8]) -> Result<&'a [u8], Flaw> {
        self.0 = self.0.checked_sub(part.len()).ok_or("its parts overlap")?;
        Ok(part)
    }
}
