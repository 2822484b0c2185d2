//! The compressed parts of fatbins and offload bundles.

#[cfg(feature = "decompression")]
pub(super) mod decoders;

use super::{Format, Refusal};

#[derive(Clone, Copy, Debug)]
pub(super) enum Compression {
    /// One block, with no frame around it.
    Lz4,
    Zlib,
    Zstd,
}

/// Comes before `unpack`, so that a sound file is not reported as damaged.
pub(super) fn require_decoders(format: Format) -> Result<(), Refusal> {
    if cfg!(feature = "decompression") {
        return Ok(());
    }
    Err(Refusal(format!(
        "{format}, which async-hip unpacks only with its Cargo feature `decompression`"
    )))
}

#[cfg(not(feature = "decompression"))]
impl Compression {
    pub(super) fn unpack(self, _: &[u8], _: u64) -> Result<Vec<u8>, super::elf::Flaw> {
        Err("its decoder is not built in".into())
    }
}
