//! NVIDIA's fatbins, which hold cubins and PTX for several architectures.
//!
//! The layout is not documented. This is what CUDA 12 and 13 write: a header, then the entries,
//! each a header and its padded contents. The driver is given only the entry that we have checked.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::capability::{ComputeCapability, Reach};
use crate::compile::image::compression::{Compression, require_decoders};
use crate::compile::image::elf::Flaw;
use crate::compile::image::{Format, Refusal};

const VERSION: u16 = 1;
const CUT_OFF: &str = "an entry lies beyond its end";

/// Where the fields of the fatbin's header lie.
mod file {
    pub const VERSION: usize = 4;
    pub const HEADER_LEN: usize = 6;
    pub const ENTRIES_LEN: usize = 8;
}

/// Where the fields of an entry's header lie.
mod entry {
    pub const KIND: usize = 0;
    pub const HEADER_LEN: usize = 4;
    pub const PADDED_LEN: usize = 8;
    pub const PACKED_LEN: usize = 16;
    pub const ARCHITECTURE: usize = 28;
    pub const FLAGS: usize = 40;
    pub const UNPACKED_LEN: usize = 56;
}

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;

const LZ4_FLAG: u64 = 0x2000;
const ZSTD_FLAG: u64 = 0x8000;
const EXACT_FLAG: u64 = 0x10_0000;
const FAMILY_FLAG: u64 = 0x20_0000;

pub(super) struct Entry<'a> {
    kind: u16,
    architecture: ComputeCapability,
    flags: u64,
    padded: &'a [u8],
    packed_len: usize,
    /// Zero unless the entry is compressed.
    unpacked_len: u64,
}

/// The closest cubin that runs on `device`, or else the closest PTX. With a cubin comes the PTX
/// for the same architecture, if there is any.
pub(super) fn entry_for(
    device: ComputeCapability,
    fatbin: &[u8],
) -> Result<(Cow<'_, [u8]>, Option<Entry<'_>>), Refusal> {
    let damaged = |flaw: Flaw| Refusal::damaged(Format::Fatbin, flaw);

    let entries = code_entries(fatbin).map_err(damaged)?;
    let usable = entries.iter().filter(|entry| entry.runs_on(device));
    match usable.max_by_key(|entry| (entry.kind == KIND_CUBIN, entry.architecture)) {
        Some(best) => {
            if best.flags & (LZ4_FLAG | ZSTD_FLAG) != 0 {
                require_decoders(Format::Fatbin)?;
            }
            let (code, architecture) = (best.contents().map_err(damaged)?, best.architecture);
            let is_origin =
                |entry: &Entry| entry.kind == KIND_PTX && entry.architecture == architecture;
            Ok((code, entries.into_iter().find(is_origin)))
        }
        None if entries.is_empty() => Err(Refusal(format!(
            "{} with neither a cubin nor PTX",
            Format::Fatbin
        ))),
        None => {
            let architectures = BTreeSet::from_iter(entries.iter().map(|entry| entry.architecture));
            let names = Vec::from_iter(architectures.iter().map(ToString::to_string));
            Err(Refusal::made_for(Format::Fatbin, names.join(", ")))
        }
    }
}

/// Leaves out the other kinds, such as the input of link-time optimisation.
fn code_entries(fatbin: &[u8]) -> Result<Vec<Entry<'_>>, Flaw> {
    let version = u16::from_le_bytes(field(fatbin, file::VERSION)?);
    if version != VERSION {
        return Err(format!("its version, {version}, is unknown").into());
    }
    let start = usize::from(u16::from_le_bytes(field(fatbin, file::HEADER_LEN)?));
    let len = usize::try_from(u64::from_le_bytes(field(fatbin, file::ENTRIES_LEN)?))?;
    let rest = fatbin.get(start..).and_then(|rest| rest.get(..len));
    let mut rest = rest.ok_or(CUT_OFF)?;

    let mut entries = Vec::new();
    while !rest.is_empty() {
        let entry = Entry::take(&mut rest)?;
        if matches!(entry.kind, KIND_PTX | KIND_CUBIN) {
            entries.push(entry);
        }
    }
    Ok(entries)
}

impl<'a> Entry<'a> {
    fn take(rest: &mut &'a [u8]) -> Result<Self, Flaw> {
        let header_len = u32::from_le_bytes(field(rest, entry::HEADER_LEN)?) as usize;
        let header = rest.split_off(..header_len).ok_or(CUT_OFF)?;
        let narrow = |offset| field(header, offset).map(u32::from_le_bytes);
        let wide = |offset| field(header, offset).map(u64::from_le_bytes);

        let padded_len = usize::try_from(wide(entry::PADDED_LEN)?)?;
        let flags = wide(entry::FLAGS)?;
        let reach = match flags & (EXACT_FLAG | FAMILY_FLAG) {
            0 => Reach::All,
            FAMILY_FLAG => Reach::Family,
            _ => Reach::Exact,
        };
        let number = narrow(entry::ARCHITECTURE)?;
        Ok(Self {
            kind: u16::from_le_bytes(field(header, entry::KIND)?),
            architecture: ComputeCapability { number, reach },
            flags,
            padded: rest.split_off(..padded_len).ok_or(CUT_OFF)?,
            packed_len: narrow(entry::PACKED_LEN)? as usize,
            unpacked_len: wide(entry::UNPACKED_LEN)?,
        })
    }

    fn runs_on(&self, device: ComputeCapability) -> bool {
        if self.kind == KIND_CUBIN {
            device.runs_cubin_for(self.architecture)
        } else {
            device.runs_ptx_for(self.architecture)
        }
    }

    pub(super) fn contents(&self) -> Result<Cow<'a, [u8]>, Flaw> {
        let compression = match self.flags & (LZ4_FLAG | ZSTD_FLAG) {
            0 if self.unpacked_len == 0 => return Ok(self.padded.into()),
            LZ4_FLAG => Compression::Lz4,
            ZSTD_FLAG => Compression::Zstd,
            _ => return Err("an entry is compressed in an unknown way".into()),
        };
        let packed = self.padded.get(..self.packed_len).ok_or(CUT_OFF)?;
        Ok(compression.unpack(packed, self.unpacked_len)?.into())
    }
}

fn field<const N: usize>(header: &[u8], offset: usize) -> Result<[u8; N], Flaw> {
    let bytes = header.get(offset..).and_then(<[u8]>::first_chunk);
    Ok(*bytes.ok_or("a header is too short")?)
}
