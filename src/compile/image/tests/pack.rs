//! Builds fatbins and compressed bundles.

use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::build::little_endian;
use crate::compile::image::compression::Compression::{self, Lz4, Zlib, Zstd};

pub(super) const PTX_KIND: u16 = 1;
pub(super) const CUBIN_KIND: u16 = 2;
pub(super) const EXACT: u64 = 0x10_0000;

/// Contents as a container stores them.
#[derive(Clone)]
pub(super) struct Part {
    pub compression: Option<Compression>,
    pub bytes: Vec<u8>,
    pub stated_len: u64,
}

impl Part {
    pub(super) fn new(compression: Option<Compression>, contents: &[u8]) -> Self {
        let bytes = match compression {
            None => contents.to_vec(),
            Some(Lz4) => {
                let mut bytes = vec![0; lz4_flex::block::get_maximum_output_size(contents.len())];
                let len = lz4_flex::block::compress_into(contents, &mut bytes).unwrap();
                bytes[..len].to_vec()
            }
            Some(Zlib) => miniz_oxide::deflate::compress_to_vec_zlib(contents, 6),
            Some(Zstd) => compress_to_vec(contents, CompressionLevel::Fastest),
        };
        Self {
            compression,
            bytes,
            stated_len: compression.map_or(0, |_| contents.len() as u64),
        }
    }

    /// A zstd frame with a window of 128 MiB, in which every four bytes stand for 128 KiB of zeros.
    pub(super) fn zstd_bomb(len: u64) -> Self {
        const BLOCK: u32 = 128 << 10;
        let run = |is_last: bool| (BLOCK << 3 | 2 | u32::from(is_last)).to_le_bytes();
        let runs = run(false).repeat((len / u64::from(BLOCK) - 1) as usize);
        Self {
            compression: Some(Zstd),
            bytes: [&b"\x28\xb5\x2f\xfd\x00\x88"[..], &runs, &run(true)].concat(),
            stated_len: len,
        }
    }

    pub(super) fn stating(&self, stated_len: u64) -> Self {
        Self {
            stated_len,
            ..self.clone()
        }
    }
}

/// Each entry is a kind, an architecture, flags and contents.
pub(super) fn fatbin(entries: &[(u16, u32, u64, Part)]) -> Vec<u8> {
    let mut body = Vec::new();
    for (kind, architecture, flags, part) in entries {
        let (method, packed_len) = match part.compression {
            None => (0, 0),
            Some(Lz4) => (0x2000, part.bytes.len() as u32),
            Some(Zstd) => (0x8000, part.bytes.len() as u32),
            Some(Zlib) => unreachable!("fatbins have no zlib"),
        };
        let padded_len = part.bytes.len().next_multiple_of(8);
        body.extend(little_endian![kind, 0x101_u16, 64_u32, padded_len as u64]);
        body.extend(little_endian![packed_len, 0_u64, architecture, 0_u64]);
        body.extend(little_endian![flags | method, 0_u64, part.stated_len]);
        body.extend(&part.bytes);
        body.resize(body.len().next_multiple_of(8), 0);
    }
    let header = little_endian![0xba55_ed50_u32, 1_u16, 16_u16, body.len() as u64];
    [header, body].concat()
}

pub(super) fn compressed_bundle(version: u16, part: &Part) -> Vec<u8> {
    let method = u16::from(matches!(part.compression, Some(Zstd)));
    let lengths = match version {
        1 => little_endian![part.stated_len as u32],
        2 => little_endian![24 + part.bytes.len() as u32, part.stated_len as u32],
        _ => little_endian![32 + part.bytes.len() as u64, part.stated_len],
    };
    let start = little_endian![version, method];
    [&b"CCOB"[..], &start, &lengths, &[0; 8], &part.bytes].concat()
}
