//! Asks the runtime what a device is. None of these calls needs a context.

use std::ffi::{c_char, c_int};

use super::abi::constants::{
    COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR, COMPUTE_UNITS, MAX_BLOCK_X, MAX_BLOCK_Y,
    MAX_BLOCK_Z, MAX_GRID_X, MAX_GRID_Y, MAX_GRID_Z, MAX_SHARED_BYTES, MAX_THREADS_PER_BLOCK,
    WARP_SIZE,
};
use super::abi::types::{HipProperties, text_of};
use super::abi::{ByVendor, Common, Status};
use super::runtime::{Runtime, Vendor};
use crate::backend::{DeviceId, DeviceInfo, Limits};
use crate::error::Result;

/// One of the functions that write a string about a device into a buffer.
type TextQuery = unsafe fn(&Common, *mut c_char, c_int, c_int) -> Status;

pub(super) fn describe(runtime: &Runtime, index: usize) -> Result<DeviceInfo> {
    let device = runtime.devices[index].handle;
    let get = |which: ByVendor<c_int>| attribute(runtime, device, which.of(runtime.backend));

    let mut total_memory = 0;
    // SAFETY: the pointer is to a local.
    runtime.check(unsafe { runtime.api.device_total_memory(&mut total_memory, device) })?;

    let max_block = [get(MAX_BLOCK_X)?, get(MAX_BLOCK_Y)?, get(MAX_BLOCK_Z)?];
    let max_grid = [get(MAX_GRID_X)?, get(MAX_GRID_Y)?, get(MAX_GRID_Z)?];
    let max_threads_per_dimension = match runtime.vendor {
        // AMD's hardware counts a grid in threads, in 32 bits.
        Vendor::Hip(_) => u32::MAX.into(),
        Vendor::Cuda(..) => u64::from(max_grid[0]) * u64::from(max_block[0]),
    };

    // Some virtual and integrated devices have no PCI address.
    let pci_bus = text(runtime, device, Common::device_pci_bus).ok();
    Ok(DeviceInfo {
        id: DeviceId::new(runtime.backend, index),
        name: text(runtime, device, Common::device_name)?,
        architecture: architecture(runtime, device)?,
        pci_bus: pci_bus.map(|address| address.to_ascii_lowercase()),
        compute_units: get(COMPUTE_UNITS)?,
        warp_size: get(WARP_SIZE)?,
        total_memory,
        limits: Limits {
            max_threads_per_block: get(MAX_THREADS_PER_BLOCK)?,
            max_block,
            max_grid,
            max_threads_per_dimension,
            max_shared_bytes_per_block: get(MAX_SHARED_BYTES)?,
        },
    })
}

pub(super) fn attribute(runtime: &Runtime, device: c_int, which: c_int) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the pointer is to a local.
    runtime.check(unsafe { runtime.api.device_attribute(&mut value, which, device) })?;
    Ok(value.cast_unsigned())
}

fn architecture(runtime: &Runtime, device: c_int) -> Result<String> {
    match &runtime.vendor {
        Vendor::Hip(hip) => {
            let mut properties = HipProperties::EMPTY;
            // SAFETY: the pointer is to a local with the layout that this symbol writes.
            runtime.check(unsafe { hip.device_properties(&mut properties, device) })?;
            Ok(text_of(&properties.architecture))
        }
        Vendor::Cuda(..) => {
            let major = attribute(runtime, device, COMPUTE_CAPABILITY_MAJOR)?;
            let minor = attribute(runtime, device, COMPUTE_CAPABILITY_MINOR)?;
            Ok(format!("sm_{major}{minor}"))
        }
    }
}

fn text(runtime: &Runtime, device: c_int, query: TextQuery) -> Result<String> {
    const CAPACITY: c_int = 256;
    let mut buffer = [0_u8; CAPACITY as usize];
    // SAFETY: the buffer has the capacity given.
    runtime.check(unsafe { query(&runtime.api, buffer.as_mut_ptr().cast(), CAPACITY, device) })?;
    Ok(text_of(&buffer))
}
