//! Finding the runtime and its devices.

use async_hip::{Backend, Device};

use crate::mock::{folder, with_libraries, with_mock};

async fn listed() -> Vec<String> {
    let devices = Device::list().await.unwrap();
    devices.iter().map(|info| info.id.to_string()).collect()
}

async fn assert_no_gpu() {
    assert_fails!(Device::open("hip:0").await, NoDevice, "hip:0", "found none");
    assert_eq!(Device::best().await.unwrap().id().backend(), Backend::Cpu);
    assert_eq!(listed().await, ["cpu:0"]);
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn gpus_are_listed_picked_and_described() {
    with_mock(&[], async {
        assert_eq!(listed().await, ["hip:0", "hip:1", "cpu:0"]);
        for selector in ["best", "hip", "arch:gfx9", "arch:gfx90a:sramecc+"] {
            assert_eq!(
                Device::open(selector).await.unwrap().id().to_string(),
                "hip:0"
            );
        }
        assert_fails!(
            Device::open("arch:gfx11").await,
            NoDevice,
            "gfx90a",
            "cpu:0"
        );
        assert_fails!(Device::open("hip:2").await, NoDevice, "hip:2", "hip:1 Mock");

        let gpu = Device::open("hip:1").await.unwrap();
        let info = gpu.info();
        assert_eq!(
            info.to_string(),
            "hip:1 Mock Instinct 1 (gfx90a:sramecc+:xnack-)"
        );
        assert_eq!(info.pci_bus.as_deref(), Some("0000:c2:00.0"));
        assert_eq!(
            (info.compute_units, info.warp_size, info.total_memory),
            (104, 64, 1 << 30)
        );
        assert_eq!(info.limits.max_grid, [i32::MAX as u32, 65_536, 65_535]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_runtime_with_no_devices_leaves_the_cpu() {
    with_mock(&[("MOCK_HIP_DEVICES", "0")], assert_no_gpu()).await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_forced_runtime_with_no_devices_is_an_error() {
    with_mock(
        &[("MOCK_HIP_DEVICES", "0"), ("ASYNC_HIP_BACKEND", "hip")],
        async {
            assert_fails!(Device::best().await, NoDevice, "ASYNC_HIP_BACKEND=hip");
        },
    )
    .await;
}

#[tokio::test]
#[ignore = "needs ROCm and no AMD GPU"]
async fn the_real_runtime_with_no_gpu_leaves_the_cpu() {
    with_libraries(
        &[folder("ASYNC_HIP_ROCM").join("lib")],
        &[],
        assert_no_gpu(),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_gpu_that_fails_to_start_is_no_reason_to_use_the_cpu() {
    with_mock(&[("MOCK_HIP_INIT_ERROR", "3")], async {
        assert_fails!(
            Device::best().await,
            Driver,
            "hipInit",
            "hipErrorNotInitialized"
        );
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn an_old_runtime_says_what_to_upgrade_to() {
    with_mock(&[("MOCK_HIP_VERSION", "50731921")], async {
        assert_fails!(
            Device::open("hip").await,
            DriverUnsupported,
            "5.7",
            "ROCm 6.0"
        );
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_missing_symbol_is_named() {
    with_libraries(
        &[folder("ASYNC_HIP_MOCK").join("without-malloc")],
        &[],
        async {
            assert_fails!(Device::open("hip").await, DriverUnsupported, "hipMalloc");
        },
    )
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_missing_hiprtc_fails_only_compiling() {
    with_libraries(&[folder("ASYNC_HIP_MOCK")], &[], async {
        let gpu = Device::open("hip").await.unwrap();
        assert_fails!(
            gpu.compile("").await,
            CompilerMissing,
            "libhiprtc.so",
            "install"
        );
        assert_eq!(gpu.stream().zeros::<u8>(3).await.unwrap().len(), 3);
    })
    .await;
}
