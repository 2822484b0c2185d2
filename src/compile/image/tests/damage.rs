//! Damages a good image in many ways.

use crate::compile::Backend;
use crate::compile::damage::{damaged_copies, within_heap};
use crate::compile::image::{Image, inspect};
use crate::compile::metadata::Usage;
use crate::error::Error;

/// What reading a small file may take. The fixed part is for the decoders of zstd and MessagePack,
/// which trust a count up to about a megabyte in each of two places.
pub(super) fn heap_for(file: &[u8]) -> usize {
    (3 << 20) + 8 * file.len()
}

/// No prefix of a binary image is accepted, and no mutation of any image causes a panic or takes
/// much memory.
pub(crate) fn assert_survives_damage(backend: Backend, architecture: &str, image: &[u8]) {
    let accepts = |bytes: &[u8]| match within_heap(heap_for(bytes), || {
        inspect(backend, architecture, bytes).map(drop)
    }) {
        Ok(()) => true,
        Err(Error::InvalidModule { .. }) => false,
        Err(other) => panic!("the wrong kind of error: {other}"),
    };
    // PTX that is cut between two declarations is still whole.
    let is_text = matches!(
        inspect(backend, architecture, image).unwrap(),
        Image::Ptx(_)
    );
    // So is a binary without its list of variables.
    for len in 0..Usage::detach(image).unwrap().0.len() {
        assert!(
            !accepts(&image[..len]) || is_text,
            "{len} of {} bytes",
            image.len()
        );
    }

    for damaged in damaged_copies(image).take(5_000) {
        accepts(&damaged);
    }
}
