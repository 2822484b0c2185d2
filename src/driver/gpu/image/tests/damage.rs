//! Damages a good image in many ways.

use crate::driver::Backend;
use crate::driver::gpu::image::{Image, inspect};
use crate::error::Error;

/// No prefix of a binary image is accepted, and no mutation of any image causes a panic.
pub(in crate::driver::gpu) fn assert_survives_damage(
    backend: Backend,
    architecture: &str,
    image: &[u8],
) {
    let accepts = |bytes: &[u8]| match inspect(backend, architecture, bytes) {
        Ok(_) => true,
        Err(Error::InvalidModule { .. }) => false,
        Err(other) => panic!("the wrong kind of error: {other}"),
    };
    // PTX that is cut between two declarations is still whole.
    let is_text = matches!(
        inspect(backend, architecture, image).unwrap(),
        Image::Ptx(_)
    );
    for len in 0..image.len() {
        assert!(
            !accepts(&image[..len]) || is_text,
            "{len} of {} bytes",
            image.len()
        );
    }

    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5_000 {
        let mut damaged = image.to_vec();
        for _ in 0..random.usize(1..=4) {
            // Tables are near the two ends, and extreme numbers are the likeliest to overflow.
            let depth = random.usize(..image.len().min(4096));
            let start =
                [depth, image.len() - 1 - depth, random.usize(..image.len())][random.usize(..3)];
            let value = [0, 0xff, random.u8(..), random.u8(..)][random.usize(..4)];
            let end = image.len().min(start + (1 << random.usize(..4)));
            damaged[start..end].fill(value);
        }
        accepts(&damaged);
    }
}
