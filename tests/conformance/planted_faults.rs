//! A failed assertion or a trap fails the device, and the process lives on.

use async_hip::{Error, Shape};

use crate::child::output_of;
use crate::rig::Rig;

const SOURCE: &str = include_str!("../kernels/conformance_output.hip");

/// The kernel faults in the thread that its input names.
async fn fail_with(kernel: &str) {
    let rig = Rig::new(SOURCE).await;
    let run = async |thread: u32| {
        rig.try_run::<_, u32>(kernel, Shape::new(1, 64), &[thread], 1)
            .await
    };
    assert_eq!(run(64).await.unwrap(), [1]);
    let error = run(40).await.unwrap_err();
    assert!(matches!(error, Error::DeviceFault { .. }), "{error}");
    println!("{error}");
}

#[tokio::test]
async fn a_failed_assertion_fails_the_device_and_says_which() {
    if let Some(output) = output_of(fail_with("insist")).await {
        assert!(output.contains("*in != threadIdx.x"), "{output}");
    }
}

#[tokio::test]
async fn a_trap_fails_the_device() {
    output_of(fail_with("give_up")).await;
}
