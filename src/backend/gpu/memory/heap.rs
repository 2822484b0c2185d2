//! HIP's device memory, from `hipMalloc`.
//!
//! The runtime cuts small allocations out of blocks of 2 MiB, in pages of 4 KiB. So they are
//! cheap and aligned, and need no allocator of ours beyond the cache.

use std::ffi::c_int;

use crate::backend::gpu::abi::Hip;
use crate::backend::gpu::abi::constants::{
    OUT_OF_MEMORY, PEER_ALREADY_ENABLED, PRIORITY_NORMAL, STREAM_NON_BLOCKING,
};
use crate::backend::gpu::abi::types::DeviceAddress;
use crate::backend::gpu::context::Context;
use crate::backend::gpu::runtime::Runtime;
use crate::error::Result;

pub(super) struct Heap {
    runtime: &'static Runtime,
    hip: &'static Hip,
    index: usize,
}

impl Heap {
    pub(super) fn of(runtime: &'static Runtime, hip: &'static Hip, index: usize) -> Result<Self> {
        // HIP sets a device up when its first stream is made. That is slow, so we make it happen
        // while the device is being opened.
        let (api, mut stream) = (&runtime.api, 0);
        // SAFETY: the pointer is to a local, and the stream is never used.
        unsafe {
            runtime.check(api.stream_create(&mut stream, STREAM_NON_BLOCKING, PRIORITY_NORMAL))?;
            runtime.log_failure(api.stream_destroy(stream));
        }
        Ok(Self {
            runtime,
            hip,
            index,
        })
    }

    /// None if the memory has run out.
    pub(super) fn allocate(&self, bytes: usize) -> Result<Option<DeviceAddress>> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        match unsafe { self.hip.allocate(&mut address, bytes) } {
            // Older releases report exhaustion as success with a null pointer.
            Ok(()) => Ok((address != 0).then_some(address)),
            Err(failure) if failure.code == OUT_OF_MEMORY => Ok(None),
            Err(failure) => Err(self.runtime.error(failure)),
        }
    }

    /// Waits for all the work that the device has been given so far.
    ///
    /// # Safety
    ///
    /// The allocation is this heap's, and idle.
    pub(super) unsafe fn free(&self, address: DeviceAddress) {
        // SAFETY: the caller's promise.
        self.runtime.log_failure(unsafe { self.hip.free(address) });
    }

    /// The peer has to ask for the access itself, which covers earlier allocations too.
    pub(super) fn share_with(&self, peer_index: usize) -> bool {
        let enable = || -> Result<()> {
            let peer = Context::of(self.runtime, peer_index)?;
            let previous = peer.bind()?;
            // SAFETY: the index is a device's, and zero is the only valid value of the flags.
            let status = unsafe { self.hip.enable_peer_access(self.index as c_int, 0) };
            peer.unbind(previous);
            match status {
                // Another library may have asked first.
                Err(failure) if failure.code == PEER_ALREADY_ENABLED => Ok(()),
                status => self.runtime.check(status),
            }
        };
        enable()
            .inspect_err(|error| tracing::debug!(%error, "peer access was refused"))
            .is_ok()
    }
}
