//! Reads a picture in two steps: its header, and later its pixels. Both block.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use image::codecs::jpeg::JpegDecoder;
use image::codecs::png::PngDecoder;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, Limits};

use crate::picture::{Format, Picture};
use crate::{Error, Result, jpeg};

/// The most copies of a picture's samples that exist at once: two on the host and two on the
/// device. Decoding and encoding need no more.
const COPIES: u64 = 4;
/// For what a PNG decoder allocates beside the pixels. Metadata can be a decompression bomb too.
const MAX_PNG_OVERHEAD: u64 = 32 << 20;
const CUT_OFF: &str = "the file is cut off";

/// A file whose header has been read.
pub struct Opened {
    reader: BufReader<File>,
    format: Format,
    /// The size of its samples, as the header gives it.
    sample_bytes: u64,
    /// In bytes, from now until its result is written.
    pub memory_needed: usize,
}

/// Refuses a picture that would need more than `memory_limit` bytes.
pub fn open(path: &Path, memory_limit: usize) -> Result<Opened> {
    // Before opening, which would wait for ever on a FIFO.
    let metadata = fs::metadata(path).map_err(|error| match fs::read_link(path) {
        Ok(target) => format!("its link to {} is broken: {error}", target.display()),
        Err(_) => error.to_string(),
    })?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }

    let mut reader = BufReader::new(File::open(path)?);
    let format = format_of(reader.fill_buf()?)?;
    let (width, height, pixel_bytes) = match format {
        Format::Png => survey_png(&mut reader),
        Format::Jpeg => jpeg::survey(&mut reader).map_err(ImageError::from),
    }
    .map_err(explain)?;
    reader.rewind()?;

    let sample_bytes = (u64::from(width) * u64::from(height)).saturating_mul(pixel_bytes.into());
    let needed = (sample_bytes.saturating_mul(COPIES)).saturating_add(metadata.len());
    if needed > memory_limit as u64 {
        let (needed, limit) = (needed.div_ceil(1 << 20), memory_limit >> 20);
        let need = format!("with {width} x {height} pixels it needs {needed} MiB");
        return Err(format!("{need}, and --memory is {limit}").into());
    }
    Ok(Opened {
        reader,
        format,
        sample_bytes,
        memory_needed: needed as usize,
    })
}

impl Opened {
    pub fn decode(mut self) -> Result<Picture> {
        let decode = || match self.format {
            Format::Png => {
                let decoder = png_decoder(&mut self.reader).map_err(explain)?;
                if decoder.is_apng()? {
                    return Err("it is animated, which is not supported".into());
                }
                read(decoder, self.format, self.sample_bytes)
            }
            Format::Jpeg => {
                let decoder = JpegDecoder::new(&mut self.reader).map_err(explain)?;
                read(decoder, self.format, self.sample_bytes)
            }
        };
        // A panic would cancel every scope around it, and so the other pictures.
        catch_unwind(AssertUnwindSafe(decode)).map_err(|_| "the decoder panicked")?
    }
}

/// Names are often wrong, so the contents decide.
fn format_of(start: &[u8]) -> Result<Format> {
    match image::guess_format(start) {
        Ok(ImageFormat::Png) => Ok(Format::Png),
        Ok(ImageFormat::Jpeg) => Ok(Format::Jpeg),
        Ok(other) => Err(format!("it holds {}, not PNG or JPEG", other.to_mime_type()).into()),
        Err(_) if start.is_empty() => Err("the file is empty".into()),
        Err(_) => Err("it is neither PNG nor JPEG".into()),
    }
}

fn png_decoder<R: BufRead + Seek>(reader: R) -> image::ImageResult<PngDecoder<R>> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_PNG_OVERHEAD);
    PngDecoder::with_limits(reader, limits)
}

/// Returns the width, the height and the bytes in a pixel.
fn survey_png(reader: impl BufRead + Seek) -> image::ImageResult<(u32, u32, u8)> {
    let decoder = png_decoder(reader)?;
    let (width, height) = decoder.dimensions();
    Ok((width, height, decoder.color_type().bytes_per_pixel()))
}

fn read(mut decoder: impl ImageDecoder, format: Format, sample_bytes: u64) -> Result<Picture> {
    if decoder.total_bytes() > sample_bytes {
        return Err("it is larger than its header first said".into());
    }
    let (orientation, icc_profile) = (decoder.orientation()?, decoder.icc_profile()?);
    let mut image = DynamicImage::from_decoder(decoder).map_err(explain)?;
    image.apply_orientation(orientation);

    // A CMYK picture comes out as RGB, which its profile does not describe.
    let colour = image.color();
    let space = if colour.has_color() { b"RGB " } else { b"GRAY" };
    Ok(Picture {
        width: image.width(),
        height: image.height(),
        samples: image.into_bytes(),
        colour,
        icc_profile: icc_profile.filter(|profile| profile.get(16..20) == Some(space)),
        format,
    })
}

fn explain(error: ImageError) -> Error {
    match error {
        ImageError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => CUT_OFF.into(),
        ImageError::Limits(_) => "its rows or its metadata are too large to decode".into(),
        // Some of the decoders' messages end in a newline.
        error => error.to_string().trim_end().into(),
    }
}
