//! What is read and what is refused without the `decompression` feature.

use super::pack::{CUBIN_KIND, PTX_KIND, Part, compressed_bundle, fatbin};
use super::*;
use crate::compile::image::compression::Compression::{Lz4, Zlib, Zstd};

const REASON: &str = "only with its Cargo feature `decompression`";

#[test]
fn compressed_code_is_refused_with_the_features_name() {
    for compression in [Lz4, Zstd] {
        let cubin = Part::new(Some(compression), &build::cubin(7, 90));
        assert_refused(
            Cuda,
            "sm_90",
            &fatbin(&[(CUBIN_KIND, 90, 0, cubin)]),
            REASON,
        );
    }
    for compression in [Zlib, Zstd] {
        let bundle = Part::new(Some(compression), &build::bundle(&["gfx906"]));
        assert_refused(Hip, "gfx906", &compressed_bundle(3, &bundle), REASON);
    }
}

#[test]
fn a_plain_cubin_is_read_from_among_compressed_entries() {
    let cubin = build::cubin(7, 90);
    let file = fatbin(&[
        (
            CUBIN_KIND,
            80,
            0,
            Part::new(Some(Zstd), &build::cubin(7, 80)),
        ),
        (CUBIN_KIND, 90, 0, Part::new(None, &cubin)),
        (PTX_KIND, 90, 0, Part::new(Some(Lz4), PTX.as_bytes())),
    ]);
    // The fatbin pads it.
    assert!(binary(Cuda, "sm_90", &file).elf.starts_with(&cubin));
}
