//! Pins memory in place, on CUDA. HIP may give such memory another address on the device.

use std::ptr;

use super::abi::Cuda;
use super::abi::constants::{REGISTER_MAPPED, REGISTER_PORTABLE, REGISTERS_AT_SAME_ADDRESS};
use super::describe;
use super::runtime::{Runtime, Vendor};
use crate::backend::PinInPlace;
use crate::error::Result;

pub(super) struct Registrar {
    runtime: &'static Runtime,
    cuda: &'static Cuda,
}

impl Registrar {
    pub(super) fn of(runtime: &'static Runtime, index: usize) -> Result<Option<Self>> {
        let Vendor::Cuda(cuda, _) = &runtime.vendor else {
            return Ok(None);
        };
        let device = runtime.devices[index].handle;
        let is_suited = describe::attribute(runtime, device, REGISTERS_AT_SAME_ADDRESS)? != 0;
        Ok(is_suited.then_some(Self { runtime, cuda }))
    }
}

impl PinInPlace for Registrar {
    unsafe fn pin(&self, address: usize, bytes: usize) -> Result<()> {
        let memory = ptr::with_exposed_provenance_mut(address);
        let flags = REGISTER_PORTABLE | REGISTER_MAPPED;
        // SAFETY: the caller keeps the memory mapped until it is unpinned.
        self.runtime
            .check(unsafe { self.cuda.register(memory, bytes, flags) })
    }

    unsafe fn unpin(&self, address: usize) -> Result<()> {
        let memory = ptr::with_exposed_provenance_mut(address);
        // SAFETY: the caller has pinned it, and nothing uses it.
        self.runtime.check(unsafe { self.cuda.unregister(memory) })
    }
}
