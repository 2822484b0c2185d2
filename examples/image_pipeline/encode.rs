//! Turns a picture into the contents of a file.

use image::ImageEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;

use crate::Result;
use crate::picture::{Format, Picture};

pub fn encode(picture: &Picture, quality: u8) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    match picture.format {
        Format::Png => write(PngEncoder::new(&mut file), picture)?,
        Format::Jpeg => write(JpegEncoder::new_with_quality(&mut file, quality), picture)?,
    }
    Ok(file)
}

fn write(mut encoder: impl ImageEncoder, picture: &Picture) -> Result<()> {
    if let Some(profile) = &picture.icc_profile {
        encoder.set_icc_profile(profile.clone())?;
    }
    let Picture {
        width,
        height,
        colour,
        ..
    } = *picture;
    Ok(encoder.write_image(&picture.samples, width, height, colour.into())?)
}
