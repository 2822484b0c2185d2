//! The decoders, and the limits that keep a small file from taking much memory.

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use ruzstd::decoding::{BlockDecodingStrategy, DEFAULT_MAX_WINDOW_SIZE, FrameDecoder};

use super::Compression;
use crate::compile::image::elf::Flaw;

/// Code shrinks some tenfold. No LZ4 stream can expand by more than this.
const MAX_RATIO: usize = 256;
/// What a part may have beyond that, since a large table that is mostly zeros shrinks to nothing.
pub(crate) const SPARE_BYTES: usize = 32 << 20;

const WRONG_LENGTH: &str = "a compressed part does not have the length that it states";

impl Compression {
    /// Unpacks exactly `stated_len` bytes. The statement alone never causes an allocation.
    pub(in crate::compile::image) fn unpack(
        self,
        packed: &[u8],
        stated_len: u64,
    ) -> Result<Vec<u8>, Flaw> {
        let limit = (packed.len().saturating_mul(MAX_RATIO)).saturating_add(SPARE_BYTES);
        let Some(len) = usize::try_from(stated_len).ok().filter(|&len| len < limit) else {
            return Err(format!(
                "{} bytes claim to unpack to {stated_len}; if they do, build it uncompressed",
                packed.len()
            )
            .into());
        };
        let unpacked = match self {
            Self::Lz4 => lz4(packed, len)?,
            Self::Zlib => {
                decompress_to_vec_zlib_with_limit(packed, len + 1).map_err(undecodable)?
            }
            Self::Zstd => zstd(packed, len)?,
        };
        if unpacked.len() != len {
            return Err(WRONG_LENGTH.into());
        }
        Ok(unpacked)
    }
}

fn lz4(packed: &[u8], len: usize) -> Result<Vec<u8>, Flaw> {
    if len / MAX_RATIO > packed.len() {
        return Err(WRONG_LENGTH.into());
    }
    let mut unpacked = vec![0; len];
    let written = lz4_flex::block::decompress_into(packed, &mut unpacked).map_err(undecodable)?;
    unpacked.truncate(written);
    Ok(unpacked)
}

fn zstd(mut packed: &[u8], len: usize) -> Result<Vec<u8>, Flaw> {
    // A fresh decoder does not reserve the window: its buffer grows with what it has decoded.
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(DEFAULT_MAX_WINDOW_SIZE.max(len as u64));
    decoder.init(&mut packed).map_err(undecodable)?;
    let is_finished = decoder
        .decode_blocks(packed, BlockDecodingStrategy::UptoBytes(len + 1))
        .map_err(undecodable)?;
    if !is_finished {
        return Err(WRONG_LENGTH.into());
    }
    Ok(decoder.collect().unwrap_or_default())
}

fn undecodable(cause: impl std::fmt::Display) -> Flaw {
    format!("a compressed part cannot be unpacked: {cause}").into()
}
