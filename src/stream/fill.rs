//! Filling device memory with one value.

use std::iter::successors;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::Stream;
use crate::backend::{Bound, Direction, Pattern, RawCopy, RawStream, Step};
use crate::completion::Op;
use crate::error::Result;
use crate::memory::{Buffer, DeviceSlice, Region};
use crate::runtime::{Mode, Work};
use crate::trace::{Description, Kind};

impl Stream {
    /// Allocates `len` zeroed elements.
    ///
    /// Where memory is short, this waits for buffers that are already dropped, and for no others.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory), [`SizeOverflow`](crate::Error::SizeOverflow),
    /// and [those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let buffer = stream.zeros::<f32>(2).await?;
    /// assert_eq!(stream.download(&buffer).await?, [0.0, 0.0]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn zeros<T: Pod>(&self, len: usize) -> Op<Buffer<T>> {
        self.attempt(|| {
            let buffer = self.unwritten(len)?;
            let region = buffer.region();
            let queued = self.enqueue(self.request_for_new(region)?, Fill::new(region, &[0]))?;
            Ok(Op::new(Ok(queued), buffer))
        })
    }

    /// Sets every element of `slice` to `value`.
    ///
    /// See [`Stream`] for an example.
    ///
    /// # Errors
    ///
    /// [Those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    pub fn fill<T: Pod>(&self, slice: &mut DeviceSlice<T>, value: T) -> Op<()> {
        let region = slice.region();
        let fill = Fill::new(region, bytemuck::bytes_of(&value));
        let request = self.request_for(region, Mode::Overwrite);
        self.op(request.and_then(|request| self.enqueue(request, fill)), ())
    }
}

pub(crate) struct Fill {
    region: Region,
    /// The shortest run of bytes that repeats to give the value.
    period: SmallVec<[u8; 16]>,
}

impl Fill {
    pub(crate) fn new(region: &Region, value: &[u8]) -> Self {
        let repeats = |&len: &usize| {
            value.len().is_multiple_of(len) && value.chunks(len).all(|run| run == &value[..len])
        };
        let len = [1, 2, 4].into_iter().find(repeats).unwrap_or(value.len());
        Self {
            region: region.clone(),
            period: value[..len].into(),
        }
    }

    /// The widest write that suits the period and the address. A new buffer has no address yet,
    /// but will be aligned for anything.
    fn word_size(&self) -> usize {
        1 << (self.period.len() | self.region.address() | 4).trailing_zeros()
    }

    /// What the driver must do, in this order.
    ///
    /// Drivers repeat four bytes at most. A longer period is written once, and then doubled.
    pub(crate) fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let (address, bytes, word) = (self.region.address(), self.region.bytes(), self.word_size());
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

impl Work for Fill {
    fn describe(&self) -> Description {
        Kind::Fill.moving(self.region.bytes())
    }

    unsafe fn submit(&mut self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        // SAFETY: the job keeps the region, and every step stays within it.
        self.steps().try_for_each(|step| unsafe {
            match step {
                Step::Fill {
                    address,
                    pattern,
                    count,
                } => driver.fill(stream, address, pattern, count),
                Step::Copy(copy) => driver.copy(stream, copy),
                Step::Launch { .. } => unreachable!("a fill launches nothing"),
            }
        })
    }

    fn weight(&self) -> usize {
        match self.period.len() / self.word_size() {
            1 => 1,
            words => words + 1 + (self.region.bytes() / self.period.len()).max(1).ilog2() as usize,
        }
    }
}
