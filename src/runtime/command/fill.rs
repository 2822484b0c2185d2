//! A fill of device memory with a value of any size.

use std::iter::successors;

use smallvec::SmallVec;

use super::Location;
use crate::backend::{Direction, Pattern, RawCopy, Step};

pub(crate) struct Fill {
    start: Location,
    pub(super) bytes: usize,
    /// The shortest run of bytes that repeats to give the value.
    period: SmallVec<[u8; 16]>,
}

impl Fill {
    pub(crate) fn new(start: Location, bytes: usize, value: &[u8]) -> Self {
        let repeats = |&len: &usize| {
            value.len().is_multiple_of(len) && value.chunks(len).all(|run| run == &value[..len])
        };
        let len = [1, 2, 4].into_iter().find(repeats).unwrap_or(value.len());
        Self {
            start,
            bytes,
            period: value[..len].into(),
        }
    }

    /// The widest write that suits the period and the address. A new buffer has no address yet,
    /// but will be aligned for anything.
    fn word_size(&self) -> usize {
        1 << (self.period.len() | self.start.address() | 4).trailing_zeros()
    }

    pub(super) fn weight(&self) -> usize {
        match self.period.len() / self.word_size() {
            1 => 1,
            words => words + 1 + (self.bytes / self.period.len()).max(1).ilog2() as usize,
        }
    }

    /// What the driver must do, in this order.
    ///
    /// Drivers repeat four bytes at most. A longer period is written once, and then doubled.
    pub(crate) fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let (address, bytes, word) = (self.start.address(), self.bytes, self.word_size());
        let is_one_word = word == self.period.len();
        let seeded = if is_one_word {
            bytes
        } else {
            self.period.len()
        };
        let words = self
            .period
            .chunks(word)
            .filter(move |_| bytes > 0)
            .enumerate();
        let seeds = words.map(move |(index, part)| Step::Fill {
            address: address + index * word,
            pattern: pattern(part),
            count: if is_one_word { bytes / word } else { 1 },
        });
        let filled = successors(Some(seeded), |filled| filled.checked_mul(2));
        let filled = filled.take_while(move |&filled| filled < bytes);
        seeds.chain(filled.map(move |filled| {
            Step::Copy(RawCopy {
                direction: Direction::WithinDevice,
                from: address,
                to: address + filled,
                bytes: filled.min(bytes - filled),
            })
        }))
    }
}

fn pattern(word: &[u8]) -> Pattern {
    match *word {
        [a, b, c, d] => Pattern::U32(u32::from_ne_bytes([a, b, c, d])),
        [a, b] => Pattern::U16(u16::from_ne_bytes([a, b])),
        _ => Pattern::U8(word[0]),
    }
}
