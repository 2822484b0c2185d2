//! The descriptions of a graph's nodes, which each vendor lays out in its own way.

use std::ffi::{c_int, c_uint, c_void};

use super::types::{DeviceAddress, Handle};

#[repr(C)]
pub struct HipKernelNode {
    pub block: [c_uint; 3],
    pub extra: *mut *mut c_void,
    pub function: Handle,
    pub grid: [c_uint; 3],
    pub parameters: *mut *mut c_void,
    pub shared_bytes: c_uint,
}

/// The second version, which CUDA 12.0 introduced.
#[repr(C)]
pub struct CudaKernelNode {
    pub function: Handle,
    pub grid_x: c_uint,
    pub grid_y: c_uint,
    pub grid_z: c_uint,
    pub block_x: c_uint,
    pub block_y: c_uint,
    pub block_z: c_uint,
    pub shared_bytes: c_uint,
    pub parameters: *mut *mut c_void,
    pub extra: *mut *mut c_void,
    /// This and the context count only where there is no function.
    pub kernel: Handle,
    pub context: Handle,
}

/// A union, of which this is the member for nodes that device code may update.
#[derive(Default)]
#[repr(C)]
pub struct CudaNodeAttribute {
    pub is_device_updatable: c_int,
    pub device_node: Handle,
    pub unused: [u64; 6],
}

#[repr(C)]
pub struct CudaFillNode {
    pub to: DeviceAddress,
    pub pitch: usize,
    pub value: c_uint,
    pub element_bytes: c_uint,
    pub width: usize,
    pub height: usize,
}

/// A copy in three dimensions. Each side's memory type says which of its addresses is read.
#[derive(Default)]
#[repr(C)]
pub struct CudaCopyNode {
    pub from_origin: [usize; 4],
    pub from_type: c_int,
    pub from_host: usize,
    pub from_device: DeviceAddress,
    pub from_array_and_pitches: [usize; 4],
    pub to_origin: [usize; 4],
    pub to_type: c_int,
    pub to_host: usize,
    pub to_device: DeviceAddress,
    pub to_array_and_pitches: [usize; 4],
    pub width_bytes: usize,
    pub height: usize,
    pub depth: usize,
}
