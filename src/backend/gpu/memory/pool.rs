//! CUDA's device memory, from a stream-ordered pool.
//!
//! `cuMemFree` waits for every running kernel and blocks other threads' launches. Freeing into a
//! pool does neither.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::c_int;

use parking_lot::Mutex;

use crate::backend::gpu::abi::constants::{
    ACCESS_READ_WRITE, HAS_POOLS, LOCATION_DEVICE, OUT_OF_MEMORY, POOL_NOT_EXPORTED, POOL_RESIDENT,
    PRIORITY_HIGH, STREAM_NON_BLOCKING,
};
use crate::backend::gpu::abi::types::{
    DeviceAddress, Handle, Location, PoolAccess, PoolProperties,
};
use crate::backend::gpu::abi::{Cuda, Status};
use crate::backend::gpu::describe;
use crate::backend::gpu::runtime::{Requirement, Runtime};
use crate::backend::{DeviceId, DeviceInfo};
use crate::error::{Error, Result};

/// A pool that no other library sees. It is never destroyed, and holds nothing while unused.
#[derive(Clone, Copy)]
pub(super) struct Pool {
    runtime: &'static Runtime,
    cuda: &'static Cuda,
    handle: Handle,
    /// Carries only allocations and frees, so waiting for it never waits for a kernel.
    stream: Handle,
}

impl Pool {
    /// The device's one pool, however often the device is opened. Fails if the device has failed.
    pub(super) fn of(
        runtime: &'static Runtime,
        cuda: &'static Cuda,
        info: &DeviceInfo,
    ) -> Result<Self> {
        static POOLS: Mutex<BTreeMap<DeviceId, Pool>> = Mutex::new(BTreeMap::new());
        let pool = match POOLS.lock().entry(info.id) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(Self::create(runtime, cuda, info)?),
        };
        pool.synchronize().map(|()| pool)
    }

    fn create(runtime: &'static Runtime, cuda: &'static Cuda, info: &DeviceInfo) -> Result<Self> {
        let (api, index) = (&runtime.api, info.id.index());
        if describe::attribute(runtime, runtime.devices[index].handle, HAS_POOLS)? == 0 {
            return Err(Error::DriverUnsupported {
                library: Requirement::of(runtime.backend).library(),
                reason: format!(
                    "{info} has no stream-ordered memory pools; use another device, or a driver \
                     that supports them on this one"
                ),
            });
        }

        // Streams of one priority share a few hardware queues, where a free could land behind
        // an unrelated kernel.
        let mut stream = 0;
        // SAFETY: the pointer is to a local.
        let status = unsafe { api.stream_create(&mut stream, STREAM_NON_BLOCKING, PRIORITY_HIGH) };
        runtime.check(status)?;

        let properties = PoolProperties {
            allocation_type: POOL_RESIDENT,
            export_handle_types: POOL_NOT_EXPORTED,
            location: location(index),
            defaults: [0; _],
        };
        let mut handle = 0;
        // SAFETY: the pointers are to locals.
        if let Err(failure) = unsafe { cuda.pool_create(&mut handle, &properties) } {
            // SAFETY: the stream is ours, and was never used.
            runtime.log_failure(unsafe { api.stream_destroy(stream) });
            return Err(runtime.error(failure));
        }
        Ok(Self {
            runtime,
            cuda,
            handle,
            stream,
        })
    }

    /// None if the memory has run out.
    pub(super) fn allocate(&self, bytes: usize) -> Result<Option<DeviceAddress>> {
        let (cuda, mut address) = (self.cuda, 0);
        // SAFETY: the pointer is to a local, and the handles are never destroyed.
        let status = unsafe { cuda.pool_allocate(&mut address, bytes, self.handle, self.stream) };
        if status.is_err_and(|failure| failure.code == OUT_OF_MEMORY) {
            // A failed attempt can leave the pool holding all that it could get.
            self.runtime.log_failure(self.trim());
            return Ok(None);
        }
        self.runtime.check(status)?;
        // Only once the stream has reached the allocation may other streams use it.
        if let Err(error) = self.synchronize() {
            // SAFETY: nobody else has seen the address.
            unsafe { self.free(address) };
            return Err(error);
        }
        Ok(Some(address))
    }

    /// # Safety
    ///
    /// The allocation is this pool's, and idle.
    pub(super) unsafe fn free(&self, address: DeviceAddress) {
        // SAFETY: the caller's promise.
        let freed = unsafe { self.cuda.pool_free(address, self.stream) };
        self.runtime.log_failure(freed.and_then(|()| self.trim()));
    }

    pub(super) fn share_with(&self, peer_index: usize) -> bool {
        let access = PoolAccess {
            location: location(peer_index),
            flags: ACCESS_READ_WRITE,
        };
        // SAFETY: the list has the one entry stated.
        let granted = unsafe { self.cuda.pool_set_access(self.handle, &access, 1) };
        self.runtime.log_failure(granted);
        granted.is_ok()
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        let status = unsafe { self.runtime.api.stream_synchronize(self.stream) };
        self.runtime.check(status)
    }

    /// Gives all unused memory back to the system. Only frees that have been waited for count.
    fn trim(&self) -> Status {
        // SAFETY: the handles are never destroyed.
        unsafe {
            self.runtime.api.stream_synchronize(self.stream)?;
            self.cuda.pool_trim(self.handle, 0)
        }
    }
}

fn location(index: usize) -> Location {
    Location {
        kind: LOCATION_DEVICE,
        index: index as c_int,
    }
}
