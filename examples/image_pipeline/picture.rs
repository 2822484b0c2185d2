//! A picture in memory.

use image::ColorType;

#[derive(Clone, Copy)]
pub enum Format {
    Png,
    Jpeg,
}

pub struct Picture {
    /// Row by row and interleaved. Those of 16 bits are in the machine's byte order.
    pub samples: Vec<u8>,
    pub width: u32,
    pub height: u32,
    pub colour: ColorType,
    pub icc_profile: Option<Vec<u8>>,
    /// What it was read from, and is written as.
    pub format: Format,
}

impl Picture {
    pub fn pixel_count(&self) -> usize {
        self.width as usize * self.height as usize
    }

    pub fn channels(&self) -> u32 {
        self.colour.channel_count().into()
    }

    pub fn sample_bytes(&self) -> u32 {
        u32::from(self.colour.bytes_per_pixel()) / self.channels()
    }
}
