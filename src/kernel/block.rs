//! Chooses the block of a launch that gives only a count.

use crate::backend::{Backend, DeviceInfo, KernelSymbol};

/// The block where occupancy is unknown or, as on the CPU, has no meaning.
const USUAL: u32 = 256;
/// A compute unit issues up to four warps at once, so smaller blocks would spread no real work.
const SMALLEST_ON_GPUS: u32 = 128;

pub(super) struct BlockChoice {
    smallest: usize,
    /// The kernel's best for occupancy.
    largest: usize,
    /// The logarithm of the number of compute units, rounded up. With it a launch needs no
    /// division.
    log_units: u32,
}

impl BlockChoice {
    pub(super) fn new(kernel: &KernelSymbol, device: &DeviceInfo) -> Self {
        let preferred = kernel
            .max_occupancy_block
            .unwrap_or(USUAL)
            .min(kernel.max_threads_per_block);
        let smallest = match device.id.backend() {
            // What a program does there should not depend on the number of cores.
            Backend::Cpu => preferred,
            Backend::Hip | Backend::Cuda => SMALLEST_ON_GPUS,
        };
        Self {
            smallest: smallest.max(1) as usize,
            largest: preferred as usize,
            log_units: u64::from(device.compute_units).next_power_of_two().ilog2(),
        }
    }

    /// The preferred block, unless that would leave compute units with none.
    #[inline]
    pub(super) fn for_count(&self, threads: usize) -> u32 {
        let share = (threads >> self.log_units).max(self.smallest);
        if share >= self.largest {
            self.largest as u32
        } else {
            1 << share.ilog2()
        }
    }
}
