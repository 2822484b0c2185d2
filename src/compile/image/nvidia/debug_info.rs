//! Reads which variables are `const` from a cubin's debugging information. Nothing else tells.
//!
//! NVRTC leaves functions' static variables out of it.

use std::collections::HashSet;

use gimli::{AttributeValue, Dwarf, EndianSlice, LittleEndian, Unit};

use crate::compile::image::elf::{Elf, Flaw};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// How many arrays and typedefs a `const` is looked for behind.
const DEEPEST: usize = 32;

/// Their symbols. There are none if the information cannot be read.
pub(crate) fn const_variables(cubin: &[u8]) -> HashSet<String> {
    read(cubin).unwrap_or_else(|flaw| {
        tracing::debug!(%flaw, "a cubin's debugging information cannot be read");
        HashSet::new()
    })
}

fn read(cubin: &[u8]) -> Result<HashSet<String>, Flaw> {
    let elf = Elf::parse(cubin)?;
    let dwarf = Dwarf::load(|id| {
        let mut sections = elf.sections.iter();
        let section = sections.find(|section| section.name == id.name().as_bytes());
        gimli::Result::Ok(Bytes::new(section.map_or(&[], |s| s.data), LittleEndian))
    })?;
    let mut symbols = HashSet::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let symbol = (entry.attr_value(gimli::DW_AT_linkage_name))
                .or_else(|| entry.attr_value(gimli::DW_AT_MIPS_linkage_name));
            if entry.tag() == gimli::DW_TAG_variable
                && let Some(symbol) = symbol
                && is_const(&unit, entry.attr_value(gimli::DW_AT_type))?
            {
                symbols.insert(dwarf.attr_string(&unit, symbol)?.to_string()?.to_owned());
            }
        }
    }
    Ok(symbols)
}

fn is_const<'a>(
    unit: &Unit<Bytes<'a>>,
    mut type_of: Option<AttributeValue<Bytes<'a>>>,
) -> gimli::Result<bool> {
    for _ in 0..DEEPEST {
        let offset = match type_of {
            Some(AttributeValue::UnitRef(offset)) => Some(offset),
            Some(AttributeValue::DebugInfoRef(offset)) => offset.to_unit_offset(&unit.header),
            _ => None,
        };
        let Some(offset) = offset else { break };
        let entry = unit.entry(offset)?;
        match entry.tag() {
            gimli::DW_TAG_const_type => return Ok(true),
            gimli::DW_TAG_array_type | gimli::DW_TAG_typedef | gimli::DW_TAG_volatile_type => {
                type_of = entry.attr_value(gimli::DW_AT_type);
            }
            _ => break,
        }
    }
    Ok(false)
}
