//! Conversions to and from the types of `hip-sys`.

use hip_sys::hiprt::{hipDeviceptr_t, hipEvent_t, hipStream_t};

use super::handles::check_backend;
use super::{DevicePtr, RawEvent, RawStream};
use crate::backend::Backend;
use crate::error::Error;

impl From<DevicePtr> for hipDeviceptr_t {
    fn from(pointer: DevicePtr) -> Self {
        pointer.as_raw()
    }
}

impl From<hipDeviceptr_t> for DevicePtr {
    fn from(pointer: hipDeviceptr_t) -> Self {
        Self::from_raw(pointer)
    }
}

/// Fails with [`Error::WrongDevice`] for another backend's stream.
impl TryFrom<RawStream> for hipStream_t {
    type Error = Error;

    fn try_from(stream: RawStream) -> Result<Self, Error> {
        check_backend("stream", stream.backend(), Backend::Hip)?;
        Ok(stream.as_raw().cast())
    }
}

impl From<hipStream_t> for RawStream {
    fn from(stream: hipStream_t) -> Self {
        Self::from_raw(Backend::Hip, stream.cast())
    }
}

/// Fails with [`Error::WrongDevice`] for another backend's event.
impl TryFrom<RawEvent> for hipEvent_t {
    type Error = Error;

    fn try_from(event: RawEvent) -> Result<Self, Error> {
        check_backend("event", event.backend(), Backend::Hip)?;
        Ok(event.as_raw().cast())
    }
}

impl From<hipEvent_t> for RawEvent {
    fn from(event: hipEvent_t) -> Self {
        Self::from_raw(Backend::Hip, event.cast())
    }
}
