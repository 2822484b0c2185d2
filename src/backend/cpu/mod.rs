//! The CPU backend: the same kernel source, built by the system's C++ compiler.
//!
//! [`compiler`] turns source into a shared library, which [`image`] seals and [`library`] loads.
//! [`execution`] runs streams, the blocks of a launch, and the lanes of a block.

mod abi;
mod compiler;
mod driver;
mod event;
mod execution;
mod graph;
mod image;
mod library;
mod machine;
mod memory;
#[cfg(test)]
mod tests;
mod writable;

pub(super) use compiler::{compile_for, compiler_identity, embedded_headers};
pub(crate) use driver::CpuDriver;
pub(crate) use machine::describe;

use super::Driver;
use crate::error::Result;

/// Any index can be opened, and each call makes an independent device.
pub(crate) fn open(index: usize) -> Result<Box<dyn Driver>> {
    Ok(Box::new(CpuDriver::new(index)))
}
