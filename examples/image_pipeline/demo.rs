//! The pictures for a run without a folder, and the check of their results. All of it blocks.

use std::fs;

use image::ColorType::{self, L8, L16, La8, La16, Rgb8, Rgb16, Rgba8, Rgba16};
use tempfile::TempDir;

use crate::encode::encode;
use crate::folder::Folder;
use crate::options::Options;
use crate::picture::{Format, Picture};
use crate::{Result, decode, reference};

const PICTURES: [(&str, Format, ColorType, u32, u32); 12] = [
    ("colour.jpg", Format::Jpeg, Rgb8, 96, 64),
    ("grey.jpg", Format::Jpeg, L8, 75, 50),
    ("colour.png", Format::Png, Rgb8, 96, 64),
    ("colour-16.png", Format::Png, Rgb16, 47, 33),
    ("colour-alpha.png", Format::Png, Rgba8, 64, 64),
    ("colour-alpha-16.png", Format::Png, Rgba16, 33, 47),
    ("grey.png", Format::Png, L8, 50, 75),
    ("grey-16.png", Format::Png, L16, 47, 33),
    ("grey-alpha.png", Format::Png, La8, 47, 33),
    ("grey-alpha-16.png", Format::Png, La16, 33, 47),
    ("column.png", Format::Png, Rgb8, 1, 300),
    ("dot.png", Format::Png, Rgba8, 1, 1),
];

pub fn make_pictures() -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    for (name, format, colour, width, height) in PICTURES {
        let mut picture = Picture {
            samples: Vec::new(),
            width,
            height,
            colour,
            icc_profile: None,
            format,
        };
        picture.samples = rings(&picture);
        fs::write(folder.path().join(name), encode(&picture, 90)?)?;
    }
    Ok(folder)
}

/// Rings around a corner, which fade to black or transparent and then start again with an edge.
fn rings(picture: &Picture) -> Vec<u8> {
    let mut samples = Vec::new();
    for y in 0..picture.height {
        for x in 0..picture.width {
            for c in 0..picture.channels() {
                let radius = f64::from(x).hypot(y.into());
                let phase = (radius / f64::from(11 + 4 * c)).fract();
                let value = (65535.0 * (1.0 - 1.5 * phase)) as u16; // saturates at 0
                match picture.sample_bytes() {
                    1 => samples.push((value >> 8) as u8),
                    _ => samples.extend(value.to_ne_bytes()),
                }
            }
        }
    }
    samples
}

/// The kernel is exact, so even a JPEG result must be the same file as the reference's.
pub fn check(folder: &Folder, options: &Options) -> Result<()> {
    for job in &folder.jobs {
        let mut expected = decode::open(&job.input, usize::MAX)?.decode()?;
        expected.samples = reference::apply(options.filter, &expected);
        if fs::read(&job.output)? != encode(&expected, options.quality)? {
            return Err(format!("{} differs from the reference", job.output.display()).into());
        }
    }
    println!("All {} results are correct.", folder.jobs.len());
    if options.output.is_none() {
        println!("To keep them, give an --output folder.");
    }
    Ok(())
}
