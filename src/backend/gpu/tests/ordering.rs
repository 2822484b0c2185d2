//! Streams, events, and the errors that they report.

use std::time::Duration;

use super::assert_mentions;
use super::mock::{Bound, hip, with_mock};
use crate::backend::Priority;
use crate::backend::conformance::Bench;
use crate::backend::gpu::open;
use crate::error::Error;

#[test]
#[ignore = "needs the mock HIP runtime"]
fn queries_tell_pending_from_finished() {
    with_mock(&[("MOCK_HIP_PENDING_QUERIES", "1")], |mock| {
        let gpu = Bound::open(1);
        let (stream, event) = (
            gpu.create_stream(Priority::Normal).unwrap(),
            gpu.create_event().unwrap(),
        );
        // SAFETY: the device is bound, and the handles are its own.
        unsafe {
            assert!(gpu.query_event(event).unwrap(), "it was never recorded");
            mock.hold(true);
            gpu.record_event(event, stream).unwrap();
            assert!(!gpu.query_event(event).unwrap());
            assert!(!gpu.query_stream(stream).unwrap());
            mock.hold(false);
            assert!(!gpu.query_event(event).unwrap());
            assert!(gpu.query_event(event).unwrap());
            assert!(gpu.query_stream(stream).unwrap());

            let other = Bound::open(0);
            other
                .wait_event(other.create_stream(Priority::Normal).unwrap(), event)
                .unwrap();
            drop(other);

            let streams = mock.live(c"streams");
            gpu.destroy_event(event);
            gpu.destroy_stream(stream);
            assert_eq!(
                (mock.live(c"events"), mock.live(c"streams")),
                (0, streams - 1)
            );
        }
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_lesser_error_names_its_call_and_passes() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(0);
        let (stream, event) = (
            gpu.create_stream(Priority::Normal).unwrap(),
            gpu.create_event().unwrap(),
        );
        // SAFETY: the device is bound, and the handles are its own.
        let record = || unsafe { gpu.record_event(event, stream) };
        // 715 ends a CUDA context, but means nothing to HIP.
        for (code, name) in [
            (400, "hipErrorInvalidHandle"),
            (715, "unknown"),
            (1999, "unknown"),
        ] {
            mock.fail_next(c"hipEventRecord", code);
            let error = record().unwrap_err();
            assert!(matches!(error, Error::Driver { code: found, .. } if found == code));
            assert_mentions(&error, &["hipEventRecord", name]);
            record().unwrap();
        }
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_fault_is_reported_by_every_call() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(1);
        let (stream, event) = (
            gpu.create_stream(Priority::Normal).unwrap(),
            gpu.create_event().unwrap(),
        );
        mock.fault(700);
        // SAFETY: the device is bound, and the handles are its own.
        let errors = unsafe {
            let errors = [
                gpu.query_event(event).err(),
                gpu.query_stream(stream).err(),
                gpu.allocate(1).err(),
                gpu.allocate_pinned(1).err(),
                gpu.bind().err(),
                open(hip(1)).err(),
            ];
            gpu.destroy_event(event);
            gpu.destroy_stream(stream);
            errors
        };
        for error in errors.map(Option::unwrap) {
            assert!(matches!(error, Error::DeviceFault { .. }), "{error}");
            assert_mentions(&error, &["hipErrorIllegalAddress"]);
        }
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn priorities_span_the_range_of_the_device() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(0);
        let numbers = [Priority::Low, Priority::Normal, Priority::High]
            .map(|priority| mock.priority(gpu.create_stream(priority).unwrap()));
        assert_eq!(numbers, [1, 0, -1]);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime and hiprtc"]
fn times_are_in_seconds() {
    with_mock(&[], |_| {
        assert_eq!(Bench::new(&*Bound::open(1)).time(Duration::ZERO), 0.001);
    });
}
