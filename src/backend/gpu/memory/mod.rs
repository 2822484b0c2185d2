//! Device memory, and pinned host memory. Every function here needs the device bound.

mod heap;
mod pool;

use std::ptr::{self, NonNull};

use heap::Heap;
use pool::Pool;

use super::abi::constants::{OUT_OF_MEMORY, PINNED_MAPPED, PINNED_PORTABLE};
use super::abi::types::DeviceAddress;
use super::runtime::{Runtime, Vendor};
use crate::backend::DeviceInfo;
use crate::error::{Error, Result};

pub(super) struct DeviceMemory {
    runtime: &'static Runtime,
    index: usize,
    total_bytes: usize,
    source: Source,
}

enum Source {
    Heap(Heap),
    Pool(Pool),
}

impl DeviceMemory {
    /// Fails if the device has failed.
    pub(super) fn of(runtime: &'static Runtime, info: &DeviceInfo) -> Result<Self> {
        let index = info.id.index();
        let source = match &runtime.vendor {
            // No release's pools can be relied on, so their functions are not even looked up.
            Vendor::Hip(hip) => Source::Heap(Heap::of(runtime, hip, index)?),
            Vendor::Cuda(cuda, _) => Source::Pool(Pool::of(runtime, cuda, info)?),
        };
        Ok(Self {
            runtime,
            index,
            total_bytes: info.total_memory,
            source,
        })
    }

    pub(super) fn free_bytes(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        let status = unsafe { self.runtime.api.memory_info(&mut free, &mut total) };
        self.runtime.check(status).map(|()| free)
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<DeviceAddress> {
        let total = self.total_bytes;
        let address = match &self.source {
            // The drivers round sizes up, and some report an absurd one as an invalid argument.
            _ if bytes > total => None,
            Source::Heap(heap) => heap.allocate(bytes)?,
            Source::Pool(pool) => pool.allocate(bytes)?,
        };
        if let Some(address) = address {
            return Ok(address);
        }
        let free = self.free_bytes()?;
        Err(Error::OutOfMemory {
            memory: "device",
            requested: bytes,
            reason: format!("{free} of the device's {total} bytes are free"),
            unsent: Default::default(),
        })
    }

    /// # Safety
    ///
    /// The allocation is this device's, and idle.
    pub(super) unsafe fn free(&self, address: DeviceAddress) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.source {
                Source::Heap(heap) => heap.free(address),
                Source::Pool(pool) => pool.free(address),
            }
        }
    }

    /// Lets the device at `peer_index` reach this one's memory. Returns whether it now can.
    pub(super) fn share_with(&self, peer_index: usize) -> bool {
        if peer_index == self.index {
            return true;
        }
        let Runtime { api, devices, .. } = self.runtime;
        let Some(peer) = devices.get(peer_index) else {
            return false;
        };
        let (mut can, owner) = (0, &devices[self.index]);
        // SAFETY: the pointer is to a local.
        let asked = unsafe { api.device_can_access_peer(&mut can, peer.handle, owner.handle) };
        self.runtime.log_failure(asked);
        if asked.is_err() || can == 0 {
            return false;
        }
        match &self.source {
            Source::Heap(heap) => heap.share_with(peer_index),
            Source::Pool(pool) => pool.share_with(peer_index),
        }
    }
}

pub(super) fn allocate_pinned(runtime: &Runtime, bytes: usize) -> Result<NonNull<u8>> {
    let exhausted = |reason| Error::OutOfMemory {
        memory: "pinned",
        requested: bytes,
        reason,
        unsent: Default::default(),
    };
    // The driver would pin all of the machine's memory before it failed.
    let host_bytes = crate::sys::host_memory();
    if bytes > host_bytes {
        return Err(exhausted(format!("the host has {host_bytes} bytes")));
    }
    let mut memory = ptr::null_mut();
    let flags = PINNED_PORTABLE | PINNED_MAPPED;
    // SAFETY: the pointer is to a local.
    let status = unsafe { runtime.api.pinned_allocate(&mut memory, bytes, flags) };
    match (status, NonNull::new(memory.cast())) {
        (Ok(()), Some(memory)) => Ok(memory),
        (Err(failure), _) if failure.code != OUT_OF_MEMORY => Err(runtime.error(failure)),
        _ => Err(exhausted("the driver cannot pin that much more".to_owned())),
    }
}
