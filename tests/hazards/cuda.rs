//! Other code in the process that uses NVIDIA's driver, behind the library's back.

use std::ffi::{c_int, c_uint};
use std::sync::LazyLock;

use async_hip::{Backend, Device, DeviceSlice};
use libloading::Library;

type Handle = usize;

const STREAM_NON_BLOCKING: c_uint = 1;
const CAPTURE_MODE_GLOBAL: c_int = 0;

static DRIVER: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: the library under test has already loaded and initialised it.
    unsafe { Library::new("libcuda.so.1") }.unwrap()
});

/// Calls a driver function, which must succeed. The types given are those in `cuda.h`.
macro_rules! call {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        let name = stringify!($name);
        let function = DRIVER.get::<unsafe extern "C" fn($($type),*) -> c_int>(name);
        assert_eq!(function.unwrap()($($argument),*), 0, "{name} failed");
    }};
}

fn ordinal_of(device: &Device) -> c_int {
    assert_eq!(device.id().backend(), Backend::Cuda, "needs an NVIDIA GPU");
    let mut ordinal = 0;
    let index = device.id().index() as c_int;
    // SAFETY: the pointer is to a local.
    unsafe { call!(cuDeviceGet(&mut ordinal => *mut c_int, index => c_int)) };
    ordinal
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context(Handle);

impl Context {
    /// A context that the library does not use. It lasts as long as the process.
    pub fn foreign(device: &Device) -> Self {
        let (mut handle, ordinal) = (0, ordinal_of(device));
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuCtxCreate_v2(&mut handle => *mut Handle, 0 => c_uint, ordinal => c_int)) };
        Self(handle)
    }

    pub fn primary(device: &Device) -> Self {
        let (mut handle, ordinal) = (0, ordinal_of(device));
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut handle => *mut Handle, ordinal => c_int)) };
        Self(handle)
    }

    pub fn current() -> Self {
        let mut handle = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuCtxGetCurrent(&mut handle => *mut Handle)) };
        Self(handle)
    }

    pub fn make_current(self) {
        // SAFETY: no context is ever destroyed.
        unsafe { call!(cuCtxSetCurrent(self.0 => Handle)) };
    }
}

/// A stream of the current context that is being captured in global mode. It is never destroyed.
pub struct Capture(Handle);

impl Capture {
    pub fn begin() -> Self {
        let mut stream = 0;
        // SAFETY: the pointer is to a local, which then holds a stream.
        unsafe {
            call!(cuStreamCreate(&mut stream => *mut Handle, STREAM_NON_BLOCKING => c_uint));
            call!(cuStreamBeginCapture_v2(stream => Handle, CAPTURE_MODE_GLOBAL => c_int));
        }
        Self(stream)
    }

    pub fn add_fill(&self, slice: &DeviceSlice<u32>) {
        let address = slice.as_device_ptr().as_raw().addr();
        // SAFETY: the graph is never launched, so nothing is written.
        unsafe {
            call!(cuMemsetD32Async(
                address => usize, 0 => c_uint, slice.len() => usize, self.0 => Handle
            ));
        }
    }

    /// Ends the capture, and counts the graph's nodes.
    pub fn end(self) -> usize {
        let (mut graph, mut nodes, no_list) = (0, 0, std::ptr::null_mut());
        // SAFETY: the pointers are to locals, and a null list asks only for the count.
        unsafe {
            call!(cuStreamEndCapture(self.0 => Handle, &mut graph => *mut Handle));
            call!(cuGraphGetNodes(graph => Handle, no_list => *mut Handle, &mut nodes => *mut usize));
            call!(cuGraphDestroy(graph => Handle));
        }
        nodes
    }
}

/// Whether this thread's capture mode is global, as it is at first.
pub fn is_in_global_capture_mode() -> bool {
    let mut mode = CAPTURE_MODE_GLOBAL;
    // SAFETY: the pointer is to a local that holds a valid mode.
    unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode => *mut c_int)) };
    mode == CAPTURE_MODE_GLOBAL
}
