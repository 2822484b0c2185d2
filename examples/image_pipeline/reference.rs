//! The filters in plain Rust, to check the kernel against.

use crate::filter::Filter;
use crate::picture::Picture;

const TAPS: [i64; 5] = [1, 4, 6, 4, 1];
const SOBEL: [[i64; 3]; 3] = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]];

/// Returns the filtered samples.
pub fn apply(filter: Filter, picture: &Picture) -> Vec<u8> {
    let mut samples = Vec::new();
    for y in 0..picture.height.into() {
        for x in 0..picture.width.into() {
            for value in (Around { picture, x, y }).filtered(filter) {
                match picture.sample_bytes() {
                    1 => samples.push(value as u8),
                    _ => samples.extend((value as u16).to_ne_bytes()),
                }
            }
        }
    }
    samples
}

/// A pixel and its neighbours.
struct Around<'a> {
    picture: &'a Picture,
    x: i64,
    y: i64,
}

impl Around<'_> {
    fn filtered(&self, filter: Filter) -> Vec<i64> {
        let has_alpha = self.picture.colour.has_alpha();
        let alpha = match filter {
            Filter::Blur => (self.weighted(|_, _| 1) + 128) / 256,
            _ => self.alpha(0, 0),
        };
        let colour = |c| match filter {
            _ if alpha == 0 => 0,
            Filter::Blur => self.mean(c),
            Filter::Sharpen => 2 * self.sample(0, 0, c) - self.mean(c),
            Filter::Edges => self.slope(c),
        };
        (0..self.picture.channels() - u32::from(has_alpha))
            .map(|c| colour(c).clamp(0, self.full()))
            .chain(has_alpha.then_some(alpha))
            .collect()
    }

    fn mean(&self, c: u32) -> i64 {
        let total = self.weighted(|_, _| 1);
        (self.weighted(|dx, dy| self.sample(dx, dy, c)) + total / 2) / total
    }

    fn weighted(&self, value: impl Fn(i64, i64) -> i64) -> i64 {
        let mut sum = 0;
        for (dy, row) in (-2..).zip(TAPS) {
            for (dx, column) in (-2..).zip(TAPS) {
                sum += row * column * self.alpha(dx, dy) * value(dx, dy);
            }
        }
        sum
    }

    fn slope(&self, c: u32) -> i64 {
        let step = |dx, dy| (self.sample(dx, dy, c) - self.sample(0, 0, c)) * self.alpha(dx, dy);
        let (mut across, mut down) = (0, 0);
        for (j, row) in (-1..).zip(SOBEL) {
            for (i, weight) in (-1..).zip(row) {
                across += weight * step(i, j);
                down += weight * step(j, i);
            }
        }
        (across.abs() + down.abs()) / (4 * self.full())
    }

    fn full(&self) -> i64 {
        (1 << (8 * self.picture.sample_bytes())) - 1
    }

    fn alpha(&self, dx: i64, dy: i64) -> i64 {
        if self.picture.colour.has_alpha() {
            self.sample(dx, dy, self.picture.channels() - 1)
        } else {
            self.full()
        }
    }

    fn sample(&self, dx: i64, dy: i64, c: u32) -> i64 {
        let Picture {
            samples,
            width,
            height,
            ..
        } = self.picture;
        let x = (self.x + dx).clamp(0, i64::from(width - 1)) as u32;
        let y = (self.y + dy).clamp(0, i64::from(height - 1)) as u32;
        let i = ((y * width + x) * self.picture.channels() + c) as usize;
        match self.picture.sample_bytes() {
            1 => samples[i].into(),
            _ => u16::from_ne_bytes([samples[2 * i], samples[2 * i + 1]]).into(),
        }
    }
}
