//! What binding a device does to the calling thread.

use super::mock::{Bound, hip, with_mock};
use crate::backend::gpu::open;

const CAPTURE_MODE_GLOBAL: i32 = 0;
const CAPTURE_MODE_THREAD_LOCAL: i32 = 1;

#[test]
#[ignore = "needs the mock HIP runtime"]
fn bindings_nest_and_restore_the_thread() {
    with_mock(&[], |mock| {
        mock.swap_capture_mode(CAPTURE_MODE_THREAD_LOCAL);
        let outer = Bound::open(1);
        let inner = Bound::open(0);
        assert_eq!(mock.current_device(), 0);
        drop(inner);
        assert_eq!(mock.current_device(), 1);
        drop(outer);
        assert_eq!(mock.current_device(), 0);
        assert_eq!(
            mock.swap_capture_mode(CAPTURE_MODE_GLOBAL),
            CAPTURE_MODE_THREAD_LOCAL
        );
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn the_current_device_is_not_set_again() {
    with_mock(&[], |mock| {
        drop(Bound::open(0));
        assert_eq!(mock.calls(c"hipSetDevice"), 0);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_failed_bind_restores_the_thread() {
    with_mock(&[], |mock| {
        let gpu = open(hip(1)).unwrap();
        mock.fail_next(c"hipThreadExchangeStreamCaptureMode", 1);
        assert!(gpu.bind().is_err());
        assert_eq!(mock.current_device(), 0);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn any_thread_works_beside_a_foreign_capture() {
    with_mock(&[], |mock| {
        mock.begin_foreign_capture();
        let gpu = Bound::open(1);
        // An inner binding's end must leave the outer one's capture mode in force.
        drop(Bound::open(0));
        let (address, event) = (gpu.allocate(64).unwrap(), gpu.create_event().unwrap());
        std::thread::scope(|threads| {
            threads.spawn(|| {
                let previous = gpu.bind().unwrap();
                // SAFETY: the device is bound, and both are its own and idle.
                unsafe {
                    gpu.query_event(event).unwrap();
                    gpu.free(address, 64);
                }
                gpu.unbind(previous);
                assert_eq!(mock.current_device(), 0);
            });
        });
        assert_eq!(mock.live(c"allocations"), 0);
    });
}
