//! The CPU backend: the same kernel source, built by the system's C++ compiler.
//!
//! [`compile::cpu`](crate::compile::cpu) turns source into a shared library, which [`library`] loads.
//! [`execution`] runs streams, the blocks of a launch, and the lanes of a block.

mod driver;
mod event;
mod execution;
mod graph;
mod library;
mod machine;
mod memory;
#[cfg(test)]
mod tests;
mod writable;

pub(crate) use driver::CpuDriver;
pub(crate) use machine::describe;

use super::Driver;
use crate::error::Result;

/// Any index can be opened, and each call makes an independent device.
pub(crate) fn open(index: usize) -> Result<Box<dyn Driver>> {
    Ok(Box::new(CpuDriver::new(index)))
}
