//! The HIP and CUDA backends.
mod compiler;
mod image;
mod library;
use super::{Backend, DeviceId, DeviceInfo, Driver};
use crate::error::Result;
pub(crate) fn discover(_backend: Backend) -> Result<Vec<DeviceInfo>> {
    Ok(Vec::new())
}
pub(crate) fn open(_id: DeviceId) -> Result<Box<dyn Driver>> {
    unimplemented!()
}
