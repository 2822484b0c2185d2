//! Conversions to and from `hip-sys`. `.ci/check-vendors` links this against `tests/mock_hip`,
//! which the library must then find already loaded.

use async_hip::{Backend, Device, DevicePtr, Error, RawStream};
use hip_sys::hiprt::{hipDeviceptr_t, hipError_t, hipMemsetD32Async, hipSetDevice, hipStream_t};

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn hip_sys_can_fill_our_buffer_on_our_stream() {
    let stream = Device::open("hip:0").await.unwrap().stream();
    let buffer = stream.upload([1, 2, 3, 4]).await.unwrap();
    let pointer = buffer.slice(1..).unwrap().as_device_ptr();
    let raw = stream.raw_stream().await.unwrap();
    let (hip_pointer, hip_stream) = (hipDeviceptr_t::from(pointer), raw.try_into().unwrap());

    // SAFETY: the buffer has two elements there, and outlives the work, as the stream does.
    let statuses = unsafe {
        [
            hipSetDevice(0),
            hipMemsetD32Async(hip_pointer, 7, 2, hip_stream),
        ]
    };
    assert_eq!(statuses, [hipError_t::hipSuccess; 2]);
    assert_eq!(stream.download(&buffer).await.unwrap(), [1, 7, 7, 4]);
    assert_eq!(DevicePtr::from(hip_pointer), pointer);
    assert_eq!(RawStream::from(hip_stream), raw);
}

#[tokio::test]
async fn another_backends_stream_does_not_convert() {
    let stream = Device::open("cpu").await.unwrap().stream();
    let raw = stream.raw_stream().await.unwrap();
    assert_eq!(raw.backend(), Backend::Cpu);
    let error = hipStream_t::try_from(raw).unwrap_err();
    assert!(matches!(error, Error::WrongDevice { .. }));
    assert_eq!(
        error.to_string(),
        "the stream is on cpu, but is needed on hip"
    );
}
