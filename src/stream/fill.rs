//! Filling device memory with one value.

use bytemuck::Pod;
use smallvec::SmallVec;

use super::Stream;
use crate::driver::{Bound, Direction, Pattern, RawCopy, RawStream};
use crate::error::Result;
use crate::memory::{Buffer, DeviceSlice, Region};
use crate::queue::{Mode, Work};
use crate::reactor::Op;

impl Stream {
    /// Allocates `len` zeroed elements.
    ///
    /// Where memory is short, this waits for buffers that are already dropped, and for no others.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory), [`SizeOverflow`](crate::Error::SizeOverflow),
    /// and [those of every operation](Self#errors).
    pub fn zeros<T: Pod>(&self, len: usize) -> Op<Buffer<T>> {
        Op::attempt(|| {
            let buffer = Buffer::unwritten(&self.device, len)?;
            let region = buffer.region();
            let queued = self.enqueue(self.request_for_new(region)?, Fill::new(region, &[0]))?;
            Ok(Op::new(Ok(queued), buffer))
        })
    }

    /// Sets every element of `slice` to `value`.
    ///
    /// # Errors
    ///
    /// [Those of every operation](Self#errors).
    pub fn fill<T: Pod>(&self, slice: &mut DeviceSlice<T>, value: T) -> Op<()> {
        let region = slice.region();
        let fill = Fill::new(region, bytemuck::bytes_of(&value));
        let request = self.request_for(region, Mode::Overwrite);
        Op::new(request.and_then(|request| self.enqueue(request, fill)), ())
    }
}

struct Fill {
    region: Region,
    /// The shortest run of bytes that repeats to give the value.
    period: SmallVec<[u8; 16]>,
}

impl Fill {
    fn new(region: &Region, value: &[u8]) -> Self {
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
}

fn pattern(word: &[u8]) -> Pattern {
    match *word {
        [a, b, c, d] => Pattern::U32(u32::from_ne_bytes([a, b, c, d])),
        [a, b] => Pattern::U16(u16::from_ne_bytes([a, b])),
        _ => Pattern::U8(word[0]),
    }
}

impl Work for Fill {
    unsafe fn submit(&mut self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        let (address, bytes, word) = (self.region.address(), self.region.bytes(), self.word_size());
        if bytes == 0 {
            return Ok(());
        }
        if word == self.period.len() {
            // SAFETY: the job keeps the region, which is a whole number of aligned words.
            return unsafe { driver.fill(stream, address, pattern(&self.period), bytes / word) };
        }
        // Drivers repeat four bytes at most. So write one period, and keep doubling it.
        for (index, part) in self.period.chunks(word).enumerate() {
            // SAFETY: the region holds at least one period.
            unsafe { driver.fill(stream, address + index * word, pattern(part), 1) }?;
        }
        let mut filled = self.period.len();
        while filled < bytes {
            let copy = RawCopy {
                direction: Direction::WithinDevice,
                from: address,
                to: address + filled,
                bytes: filled.min(bytes - filled),
            };
            // SAFETY: both ranges are in the region, and the first ends before the second.
            unsafe { driver.copy(stream, copy) }?;
            filled += copy.bytes;
        }
        Ok(())
    }

    fn weight(&self) -> usize {
        match self.period.len() / self.word_size() {
            1 => 1,
            words => words + 1 + (self.region.bytes() / self.period.len()).max(1).ilog2() as usize,
        }
    }
}
