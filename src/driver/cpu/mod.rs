//! The CPU backend.
use super::{DeviceInfo, Driver};
use crate::error::Result;
pub(crate) fn describe(_index: usize) -> DeviceInfo {
    unimplemented!()
}
pub(crate) fn open(_index: usize) -> Result<Box<dyn Driver>> {
    unimplemented!()
}
