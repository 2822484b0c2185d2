//! The launches that every contender makes: twelve kernels in turn, with changing arguments.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::Result;

pub const BLOCK: u32 = 64;
pub const KERNELS: usize = 12;
/// A prime, so that a kernel, or a place in a batch, does not get the same buffer twice running.
pub const BUFFERS: usize = 13;

/// The first element of each counter buffer.
pub type Sums = [u64; BUFFERS];

/// Finds the kernels of one family of kernels.hip by their names.
pub fn family<K, E>(name: &str, find: impl Fn(&str) -> std::result::Result<K, E>) -> Result<Vec<K>>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let kernels = (0..KERNELS).map(|index| Ok(find(&format!("{name}_{index}"))?));
    kernels.collect()
}

/// Each counter buffer has another length, so that this argument changes too.
pub fn counter_len(buffer: usize) -> usize {
    buffer + 1
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: usize,
    pub buffer: usize,
    pub amount: u32,
}

impl Launch {
    pub fn nth(number: u32) -> Self {
        Self {
            kernel: number as usize % KERNELS,
            buffer: number as usize % BUFFERS,
            amount: number,
        }
    }

    /// What a `cell` kernel writes, given the least of its inputs.
    pub fn cell_output(self, least: u32) -> u32 {
        least + self.amount + self.kernel as u32 + 1
    }
}

/// Hands out launches of `count` and `busy` kernels, and adds up what they must leave behind.
#[derive(Default)]
pub struct Sequence {
    number: AtomicU32,
    expected: [AtomicU64; BUFFERS],
}

impl Sequence {
    pub fn starting_at(number: u32) -> Self {
        Self {
            number: number.into(),
            ..Self::default()
        }
    }

    pub fn next(&self) -> Launch {
        self.expect(self.advance(), 1)
    }

    pub fn next_with(&self, amount: u32) -> Launch {
        let launch = self.advance();
        self.expect(Launch { amount, ..launch }, 1)
    }

    fn advance(&self) -> Launch {
        Launch::nth(self.number.fetch_add(1, Relaxed))
    }

    /// Notes that `launch` runs so many times.
    pub fn expect(&self, launch: Launch, times: u64) -> Launch {
        let factor = launch.kernel as u64 + 1;
        let each = u64::from(launch.amount) * factor + counter_len(launch.buffer) as u64;
        self.expected[launch.buffer].fetch_add(each * times, Relaxed);
        launch
    }

    pub fn check(&self, sums: Sums) -> Result<()> {
        let expected = self.expected.each_ref().map(|sum| sum.load(Relaxed));
        if sums != expected {
            return Err(format!("the kernels added {sums:?}, not {expected:?}").into());
        }
        Ok(())
    }
}
