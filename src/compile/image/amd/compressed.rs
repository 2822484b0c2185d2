//! The wrapper that `--offload-compress` puts around a whole offload bundle.
//!
//! After the magic come a version and a method of 16 bits each, the wrapper's own length (from
//! version 2), the bundle's length, 8 bytes of a hash, and the compressed bundle. Lengths have 32
//! bits before version 3, and 64 since. The hash names a bundle; AMD's runtime does not check it.

use crate::compile::image::compression::Compression;
use crate::compile::image::elf::Flaw;
use crate::compile::image::format::COMPRESSED_BUNDLE_MAGIC;

const HASH_BYTES: usize = 8;
const CUT_OFF: &str = "it is shorter than its header says";

pub(super) fn unpack(wrapper: &[u8]) -> Result<Vec<u8>, Flaw> {
    let mut at = COMPRESSED_BUNDLE_MAGIC.len();
    let mut number = |width: usize| {
        let mut bytes = [0; 8];
        bytes[..width].copy_from_slice(wrapper.get(at..at + width).ok_or(CUT_OFF)?);
        at += width;
        Ok::<_, Flaw>(u64::from_le_bytes(bytes))
    };
    let (version, method) = (number(2)?, number(2)?);
    let (end, bundle_len) = match version {
        1 => (wrapper.len() as u64, number(4)?),
        2 => (number(4)?, number(4)?),
        3 => (number(8)?, number(8)?),
        _ => return Err(format!("its version, {version}, is unknown").into()),
    };
    let compression = match method {
        0 => Compression::Zlib,
        1 => Compression::Zstd,
        _ => return Err(format!("its method of compression, {method}, is unknown").into()),
    };
    let packed = wrapper.get(at + HASH_BYTES..usize::try_from(end)?);
    compression.unpack(packed.ok_or(CUT_OFF)?, bundle_len)
}
