//! The records in a cubin's `.nv.info.*` and `.nv.compat` sections.
//!
//! NVIDIA does not document them; `cuobjdump -elf` prints them. Each starts with a format, a kind
//! and 16 bits that hold either the value or the length of a value that follows.

use crate::compile::image::elf::Flaw;
use crate::compile::{Parameter, ParameterKind};

const FORMAT_WITH_LENGTH: u8 = 4;

/// `EIATTR_EXTERNS`: the symbols of the driver's functions that a kernel can call.
const EXTERNS: u8 = 0x0f;
/// `EIATTR_KPARAM_INFO`, which has 14 bits for a size.
const PARAMETER: u8 = 0x17;
/// `EIATTR_KPARAM_INFO_V2`, used for all of a kernel's parameters once they exceed 4 KiB.
const LARGE_PARAMETER: u8 = 0x45;
/// `EIATTR_CBANK_PARAM_SIZE`.
const ARGUMENT_BYTES: u8 = 0x19;
/// In `.nv.compat`, whose kinds are numbered separately.
const EXACT_ARCHITECTURE: u8 = 0x09;

/// A kernel's parameters in order, from its `.nv.info.<kernel>` section.
pub(super) fn parameters(mut section: &[u8]) -> Result<Vec<Parameter>, Flaw> {
    let mut numbered = Vec::new();
    let mut argument_bytes = 0;
    while !section.is_empty() {
        match take_record(&mut section)? {
            (kind @ (PARAMETER | LARGE_PARAMETER), value) => numbered.push(parameter(kind, value)?),
            (ARGUMENT_BYTES, &[low, high]) => argument_bytes = u16::from_le_bytes([low, high]),
            _ => {}
        }
    }
    numbered.sort_by_key(|&(position, _)| position);

    // This also catches a kind of record that a later compiler may add for parameters.
    let end = numbered
        .last()
        .map_or(0, |(_, last)| last.offset + last.size);
    let positions = numbered.iter().map(|&(position, _)| position);
    if !positions.eq(0..numbered.len()) || end != usize::from(argument_bytes) {
        return Err("a kernel's list of parameters is incomplete".into());
    }
    Ok(numbered
        .into_iter()
        .map(|(_, parameter)| parameter)
        .collect())
}

/// Whether a `.nv.info.<kernel>` section lists the driver's function with that symbol.
pub(super) fn calls(mut section: &[u8], symbol: usize) -> Result<bool, Flaw> {
    while !section.is_empty() {
        if let (EXTERNS, indices) = take_record(&mut section)?
            && (indices.as_chunks().0.iter()).any(|&i| u32::from_le_bytes(i) as usize == symbol)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a `.nv.compat` section says that the architecture has the suffix `a`.
pub(super) fn needs_exact_architecture(mut section: &[u8]) -> Result<bool, Flaw> {
    while !section.is_empty() {
        if let (EXACT_ARCHITECTURE, [1, ..]) = take_record(&mut section)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn parameter(kind: u8, value: &[u8]) -> Result<(usize, Parameter), Flaw> {
    let (&[_, _, position, offset, low, high], []) = value.as_chunks::<2>() else {
        return Err("a parameter's record has the wrong length".into());
    };
    let number = |bytes| usize::from(u16::from_le_bytes(bytes));
    let size = if kind == PARAMETER {
        number(high) >> 2
    } else {
        number(low)
    };
    let parameter = Parameter {
        offset: number(offset),
        size,
        kind: ParameterKind::Unknown,
    };
    Ok((number(position), parameter))
}

/// The next record's kind and value.
fn take_record<'a>(section: &mut &'a [u8]) -> Result<(u8, &'a [u8]), Flaw> {
    const CUT_OFF: &str = "an attribute runs past the end of its section";
    match section.split_off(..4) {
        Some(&[FORMAT_WITH_LENGTH, kind, low, high]) => {
            let len = usize::from(u16::from_le_bytes([low, high]));
            Ok((kind, section.split_off(..len).ok_or(CUT_OFF)?))
        }
        Some([_, kind, value @ ..]) => Ok((*kind, value)),
        _ => Err(CUT_OFF.into()),
    }
}
