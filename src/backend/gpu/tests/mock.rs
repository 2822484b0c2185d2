//! Steers the mock HIP runtime, whose interface is in `tests/mock_hip/mock_hip.h`.

use std::ffi::{CStr, c_char, c_int};
use std::ops::Deref;

use libloading::os::unix::Library;

use super::in_child;
use crate::backend::gpu::open;
use crate::backend::gpu::runtime::Requirement;
use crate::backend::{Backend, DeviceId, Driver, PreviousBinding, RawStream};
use crate::sys::child_test::vendor_folder;

/// Calls a function that the mock exports.
macro_rules! call {
    ($mock:expr, $name:ident($($value:expr => $type:ty),*) -> $result:ty) => {{
        type Function = extern "C" fn($($type),*) -> $result;
        // SAFETY: each use states the type that the function's header gives it.
        let function = unsafe { $mock.0.get::<Function>(stringify!($name)) };
        function.unwrap()($($value),*)
    }};
}

pub(super) struct Mock(&'static Library);

#[repr(C)]
pub(super) struct Launch {
    function: *const c_char,
    arguments: *const u8,
    argument_bytes: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub device: i32,
}

/// Runs `body` in a process that has the mock and the real hiprtc. Any violation fails the test.
pub(super) fn with_mock(variables: &[(&str, &str)], body: impl FnOnce(&Mock)) {
    let mock = vendor_folder("ASYNC_HIP_MOCK");
    let rocm = vendor_folder("ASYNC_HIP_ROCM").join("lib");
    in_child(&[&mock, &rocm], variables, || {
        let mock = Mock(Requirement::of(Backend::Hip).load().unwrap());
        body(&mock);
        assert_eq!(call!(mock, mock_hip_violation_count() -> usize), 0);
    });
}

impl Mock {
    pub(super) fn calls(&self, function: &CStr) -> usize {
        call!(self, mock_hip_calls(function.as_ptr() => *const c_char) -> usize)
    }

    pub(super) fn live(&self, kind: &CStr) -> usize {
        call!(self, mock_hip_live(kind.as_ptr() => *const c_char) -> usize)
    }

    pub(super) fn fail_next(&self, function: &CStr, code: c_int) {
        call!(self, mock_hip_fail_next(function.as_ptr() => *const c_char, code => c_int) -> ());
    }

    pub(super) fn fault(&self, code: c_int) {
        call!(self, mock_hip_fault(code => c_int) -> ());
    }

    pub(super) fn hold(&self, is_held: bool) {
        call!(self, mock_hip_hold(is_held => bool) -> ());
    }

    pub(super) fn begin_foreign_capture(&self) {
        call!(self, mock_hip_capture(true => bool) -> ());
    }

    pub(super) fn last_launch(&self) -> &'static Launch {
        call!(self, mock_hip_last_launch() -> Option<&'static Launch>).expect("a launch")
    }

    pub(super) fn current_device(&self) -> c_int {
        let mut device = -1;
        assert_eq!(
            call!(self, hipGetDevice(&mut device => *mut c_int) -> c_int),
            0
        );
        device
    }

    pub(super) fn priority(&self, stream: RawStream) -> c_int {
        let mut number = c_int::MAX;
        let out = &raw mut number;
        let code = call!(self, hipStreamGetPriority(stream.0 => usize, out => *mut c_int) -> c_int);
        assert_eq!(code, 0);
        number
    }

    /// Sets this thread's capture mode, and returns what it was.
    pub(super) fn swap_capture_mode(&self, mut mode: c_int) -> c_int {
        let code =
            call!(self, hipThreadExchangeStreamCaptureMode(&mut mode => *mut c_int) -> c_int);
        assert_eq!(code, 0);
        mode
    }
}

impl Launch {
    pub(super) fn function(&self) -> &CStr {
        // SAFETY: the mock keeps the name for the life of the process.
        unsafe { CStr::from_ptr(self.function) }
    }

    pub(super) fn arguments(&self) -> &[u8] {
        if self.arguments.is_null() {
            return &[];
        }
        // SAFETY: the mock keeps that many bytes for the life of the process.
        unsafe { std::slice::from_raw_parts(self.arguments, self.argument_bytes) }
    }
}

pub(super) fn hip(index: usize) -> DeviceId {
    DeviceId::new(Backend::Hip, index)
}

/// A device that is open, and bound to this thread until it is dropped.
pub(super) struct Bound(Box<dyn Driver>, PreviousBinding);

impl Bound {
    pub(super) fn open(index: usize) -> Self {
        let driver = open(hip(index)).unwrap();
        let previous = driver.bind().unwrap();
        Self(driver, previous)
    }
}

impl Deref for Bound {
    type Target = dyn Driver;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        self.0.unbind(self.1);
    }
}
