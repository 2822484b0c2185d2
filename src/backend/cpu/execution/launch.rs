//! Runs the blocks of a launch whose function is this backend's.

use std::ffi::CStr;

use super::{Health, block, host};
use crate::backend::owned_step::OwnedLaunch;
use crate::compile::CHAIN_PREFIX;
use crate::compile::cpu::abi::{self, Kernel};

impl OwnedLaunch {
    pub(super) fn blocks(&self) -> u64 {
        self.geometry.grid.map(u64::from).iter().product()
    }

    /// Runs one block, or stops early with the device failing.
    ///
    /// # Safety
    /// The kernel and the memory that it uses are valid.
    pub(super) unsafe fn run_block(&self, number: u64, health: &Health, on_stall: &dyn Fn()) {
        let [width, height, _] = self.geometry.grid.map(u64::from);
        let row = number / width;
        let block = abi::Block {
            host: &host::HOST,
            arguments: self.arguments.as_ptr(),
            grid_size: self.geometry.grid,
            size: self.geometry.block,
            index: [number % width, row % height, row / height].map(|index| index as u32),
        };
        // SAFETY: the caller's promise.
        unsafe { block::run(self.kernel().run_lanes, &block, health, on_stall) };
    }

    /// Whether it has several blocks, each of which is a task that must follow the one before.
    ///
    /// # Safety
    /// The kernel is valid.
    pub(super) unsafe fn is_chain(&self) -> bool {
        // SAFETY: the caller's promise, and the string is a constant of the kernel's library.
        let symbol = || unsafe { CStr::from_ptr(self.kernel().symbol) }.to_bytes();
        self.geometry.grid[0] > 1
            && memchr::memmem::find(symbol(), CHAIN_PREFIX.as_bytes()).is_some()
    }

    /// # Safety
    /// The function is this backend's, and its module is loaded.
    unsafe fn kernel(&self) -> &Kernel {
        // SAFETY: `load` made the handle of an entry in the table of a library that is open.
        unsafe { &*std::ptr::with_exposed_provenance(self.function.0) }
    }
}
