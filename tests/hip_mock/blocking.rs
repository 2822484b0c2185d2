//! With a debugging variable set, the mock's launches wait for as long as it is held.

use std::time::Duration;

use async_hip::{Device, Out};

use crate::mock::{self, with_mock};

/// A launch from this thread would keep it from ever letting go.
async fn launch_while_held() {
    let gpu = Device::open("hip:0").await.unwrap();
    let module = gpu
        .compile(include_str!("../kernels/api.hip"))
        .await
        .unwrap();
    // SAFETY: the mock runs no kernel.
    let append = unsafe { module.kernel::<(Out<[u32]>, u32)>("append") }.unwrap();
    let stream = gpu.stream();
    let mut data = stream.zeros(1).await.unwrap();
    for digit in 0..10 {
        mock::hold(true);
        let launch = stream.launch(&append, 1, (&mut data, digit));
        tokio::time::sleep(Duration::from_millis(5)).await;
        assert!(!launch.is_finished());
        mock::hold(false);
        launch.await.unwrap();
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn hip_launch_blocking_blocks_no_executor() {
    with_mock(&[("HIP_LAUNCH_BLOCKING", "1")], launch_while_held()).await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn amd_serialize_kernel_blocks_no_executor() {
    with_mock(&[("AMD_SERIALIZE_KERNEL", "3")], launch_while_held()).await;
}
