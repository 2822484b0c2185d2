//! The empty kernel that one-node graphs hold until a launch takes them over.

use super::module;
use super::runtime::{Runtime, Vendor};
use crate::backend::{DeviceInfo, RawFunction};
use crate::compile::image::ComputeCapability;
use crate::error::Result;

/// NVIDIA made graphs of kernels cheap to launch in CUDA 12.6, for Ampere and later.
const OLDEST_DRIVER: i32 = 12_060;
const OLDEST_CAPABILITY: u32 = 80;

/// Loads it for good, unless such graphs would not pay. Stalling. The device is bound.
pub(super) fn load(runtime: &'static Runtime, info: &DeviceInfo) -> Result<Option<RawFunction>> {
    if !matches!(runtime.vendor, Vendor::Cuda(..))
        || runtime.version < OLDEST_DRIVER
        || ComputeCapability::of_device(&info.architecture)?.number < OLDEST_CAPABILITY
    {
        return Ok(None);
    }
    // SAFETY: the code is our own.
    let module = unsafe { module::load(runtime, info, include_bytes!("stand_in.ptx")) }?;
    Ok(module.kernels.first().map(|kernel| kernel.function))
}
