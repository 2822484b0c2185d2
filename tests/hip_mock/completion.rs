//! How operations end: late, with a lesser error, or with a fault.

use async_hip::Device;

use crate::mock::{self, with_device};

const INVALID_VALUE: i32 = 1;
const ILLEGAL_ADDRESS: i32 = 700;

/// Waits until HIP has answered that many more queries.
async fn queries(function: &std::ffi::CStr, count: usize) {
    let before = mock::calls(function);
    mock::until(|| mock::calls(function) >= before + count).await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn an_operation_is_pending_for_as_long_as_hip_says_not_ready() {
    with_device(async |gpu| {
        let (first, second) = (gpu.stream(), gpu.stream());
        let mut buffer = first.zeros::<u32>(2).await.unwrap();
        mock::hold(true);
        let fill = first.fill(&mut buffer, 7);
        let refill = second.fill(&mut buffer.slice_mut(1..).unwrap(), 8);
        mock::until(|| mock::calls(c"hipStreamWaitEvent") == 1).await;
        queries(c"hipEventQuery", 20).await;
        assert!(!fill.is_finished() && !refill.is_finished());
        mock::hold(false);
        assert_eq!(first.download(&buffer).await.unwrap(), [7, 8]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_failed_record_fails_its_operation_only_once_the_stream_is_idle() {
    with_device(async |gpu| {
        let stream = gpu.stream();
        let mut buffer = stream.zeros::<u32>(2).await.unwrap();
        mock::hold(true);
        mock::fail_next(c"hipEventRecord", INVALID_VALUE);
        let fill = stream.fill(&mut buffer, 7);
        queries(c"hipStreamQuery", 10).await;
        assert!(!fill.is_finished());
        mock::hold(false);

        assert_fails!(fill.await, Driver, "hipEventRecord", "hipErrorInvalidValue");
        assert_fails!(stream.download(&buffer).await, Poisoned, "hipEventRecord");
        stream.fill(&mut buffer, 8).await.unwrap();
        assert_eq!(stream.download(&buffer).await.unwrap(), [8, 8]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn an_error_code_from_a_newer_hip_is_reported_by_number() {
    with_device(async |gpu| {
        mock::fail_next(c"hipMemsetD8Async", 54_321);
        assert_fails!(
            gpu.stream().zeros::<u8>(1).await,
            Driver,
            "hipMemsetD8Async",
            54_321
        );
        assert_eq!(gpu.stream().zeros::<u8>(1).await.unwrap().len(), 1);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_fault_ends_pending_and_later_work_and_names_the_kernel() {
    with_device(async |gpu| {
        let module = gpu.compile("__global__ void culprit() {}").await.unwrap();
        // SAFETY: the kernel does nothing.
        let culprit = unsafe { module.kernel::<()>("culprit") }.unwrap();
        let stream = gpu.stream();
        let buffer = stream.zeros::<u8>(2 << 20).await.unwrap();
        mock::hold(true);
        let (launch, download) = (stream.launch(&culprit, 1, ()), stream.download(&buffer));
        queries(c"hipEventQuery", 10).await;
        mock::fault(ILLEGAL_ADDRESS);

        assert_fails!(
            launch.await,
            DeviceFault,
            "hipErrorIllegalAddress",
            "culprit"
        );
        assert_fails!(download.await, DeviceFault, "culprit");
        assert_fails!(Err::<(), _>(gpu.failed().await), DeviceFault, "culprit");
        assert_fails!(stream.zeros::<u8>(1).await, DeviceFault, "culprit");
        assert_fails!(Device::open(gpu.id()).await, DeviceFault);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_query_that_meets_a_foreign_capture_is_made_again() {
    const CAPTURE_UNSUPPORTED: i32 = 900;
    with_device(async |gpu| {
        let stream = gpu.stream();
        let mut buffer = stream.zeros::<u32>(2).await.unwrap();
        mock::fail_next(c"hipEventQuery", CAPTURE_UNSUPPORTED);
        stream.fill(&mut buffer, 7).await.unwrap();
        assert_eq!(stream.download(&buffer).await.unwrap(), [7, 7]);
    })
    .await;
}
