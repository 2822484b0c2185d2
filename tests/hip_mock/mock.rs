//! Loads and steers the mock, whose interface is in `tests/mock_hip/mock_hip.h`.

use std::ffi::{CStr, c_char, c_int};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, slice};

use async_hip::{Device, Shape};
use libloading::os::unix::{Library, RTLD_NOW};

use crate::child::in_child;

/// Calls a function that the mock exports.
macro_rules! call {
    ($name:ident($($value:expr => $type:ty),*) -> $result:ty) => {{
        let library = loaded_mock();
        // SAFETY: each use states the type that the header gives the function.
        let function = unsafe { library.get::<extern "C" fn($($type),*) -> $result>(stringify!($name)) };
        function.unwrap()($($value),*)
    }};
}

/// The copy that the library has found, so that its search is tested too.
fn loaded_mock() -> Library {
    // SAFETY: this loads nothing new, so no initialiser runs.
    unsafe { Library::open(Some("libamdhip64.so.6"), RTLD_NOW | libc::RTLD_NOLOAD) }.unwrap()
}

pub fn folder(variable: &str) -> PathBuf {
    let folder = env::var_os(variable).map(PathBuf::from);
    let folder = folder.filter(|folder| folder.is_dir());
    folder.unwrap_or_else(|| panic!("{variable} names no folder; run .ci/check-vendors"))
}

/// Runs `body` in a process that forces no backend, and finds libraries only in `folders`.
pub async fn with_libraries(
    folders: &[PathBuf],
    settings: &[(&str, &str)],
    body: impl Future<Output = ()>,
) {
    let path = env::join_paths(folders).unwrap();
    let search = [
        ("ASYNC_HIP_BACKEND", ""),
        ("ASYNC_HIP_LIBRARY_PATH", path.to_str().unwrap()),
    ];
    let body = async {
        tokio::time::timeout(Duration::from_secs(120), body)
            .await
            .unwrap()
    };
    in_child(&[&search, settings].concat(), body).await;
}

/// Runs `body` with the mock and the real hiprtc. Any violation fails the test.
pub async fn with_mock(settings: &[(&str, &str)], body: impl Future<Output = ()>) {
    let folders = [
        folder("ASYNC_HIP_MOCK"),
        folder("ASYNC_HIP_ROCM").join("lib"),
    ];
    with_libraries(&folders, settings, async {
        body.await;
        assert_eq!(call!(mock_hip_violation_count() -> usize), 0);
    })
    .await;
}

/// As [`with_mock`], for a test that needs only `hip:1`, which no thread starts out bound to.
pub async fn with_device(body: impl AsyncFnOnce(Device)) {
    with_mock(&[], async {
        body(Device::open("hip:1").await.unwrap()).await
    })
    .await;
}

pub fn calls(function: &CStr) -> usize {
    call!(mock_hip_calls(function.as_ptr() => *const c_char) -> usize)
}

pub fn live(kind: &CStr) -> usize {
    call!(mock_hip_live(kind.as_ptr() => *const c_char) -> usize)
}

pub fn fail_next(function: &CStr, code: c_int) {
    call!(mock_hip_fail_next(function.as_ptr() => *const c_char, code => c_int) -> ());
}

pub fn fault(code: c_int) {
    call!(mock_hip_fault(code => c_int) -> ());
}

/// The next copy is queued, but its call returns the fault.
pub fn fault_in_next_copy(code: c_int) {
    call!(mock_hip_fault_in_next_copy(code => c_int) -> ());
}

/// Of copies to and from the host.
pub fn bytes_in_flight() -> usize {
    call!(mock_hip_bytes_in_flight() -> usize)
}

/// Lets the copies that outlived the fault use their host memory, and counts them.
pub fn land_copies() -> usize {
    call!(mock_hip_land_copies() -> usize)
}

pub fn hold(is_held: bool) {
    call!(mock_hip_hold(is_held => bool) -> ());
}

/// Holds only the next stream that is given work, until `hold(false)`.
pub fn hold_next_stream() {
    call!(mock_hip_hold_next_stream() -> ());
}

/// Lets go of the stream that has been held the longest.
pub fn release_first_stream() {
    call!(mock_hip_release_first_stream() -> ());
}

/// Makes a device current on this thread, as another library might.
pub fn set_device(index: c_int) {
    assert_eq!(call!(hipSetDevice(index => c_int) -> c_int), 0);
}

/// Waits until `condition` holds. The process's own time limit ends the wait otherwise.
pub async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

#[repr(C)]
struct RawLaunch {
    function: *const c_char,
    arguments: *const u8,
    argument_bytes: usize,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    device: i32,
}

#[derive(Debug, PartialEq)]
pub struct Launch<'a> {
    pub function: &'a CStr,
    pub arguments: &'a [u8],
    pub shape: Shape,
    pub device: i32,
}

pub fn last_launch() -> Launch<'static> {
    let raw = call!(mock_hip_last_launch() -> Option<&'static RawLaunch>).expect("a launch");
    let shape = Shape::new(raw.grid, raw.block);
    Launch {
        // SAFETY: the mock keeps the name for the life of the process.
        function: unsafe { CStr::from_ptr(raw.function) },
        arguments: match raw.argument_bytes {
            0 => &[],
            // SAFETY: the mock keeps that many bytes for the life of the process.
            len => unsafe { slice::from_raw_parts(raw.arguments, len) },
        },
        shape: shape.with_shared_bytes(raw.shared_bytes as usize),
        device: raw.device,
    }
}
