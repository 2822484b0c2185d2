//! Conversions to and from the types of `hip-sys`.

use hip_sys::hiprt::{hipDeviceptr_t, hipStream_t};

use super::{DevicePtr, RawStream};
use crate::driver::Backend;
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
        if stream.backend != Backend::Hip {
            return Err(Error::WrongDevice {
                what: "stream",
                found: stream.backend.to_string(),
                expected: Backend::Hip.to_string(),
            });
        }
        Ok(stream.as_raw().cast())
    }
}

impl From<hipStream_t> for RawStream {
    fn from(stream: hipStream_t) -> Self {
        Self {
            backend: Backend::Hip,
            handle: stream.expose_provenance(),
        }
    }
}
