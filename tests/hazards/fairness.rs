//! A task that keeps awaiting the device leaves its thread's other tasks their turns.

use std::time::Duration;

use async_hip::{Device, Polling};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::rig::{assert_all, run, run_with};

/// Far more awaits than tokio lets a task make without yielding, and too few to fill a backlog.
const TURNS: u32 = 2000;

async fn echo_between_sleeps() -> Vec<u8> {
    let (mut near, mut far) = UnixStream::pair().unwrap();
    tokio::spawn(async move {
        while let Ok(byte) = far.read_u8().await {
            far.write_u8(byte).await.unwrap();
        }
    });
    let mut echoes = Vec::new();
    for byte in 0..20 {
        tokio::time::sleep(Duration::from_millis(1)).await;
        near.write_u8(byte).await.unwrap();
        echoes.push(near.read_u8().await.unwrap());
    }
    echoes
}

#[test]
fn timers_and_sockets_run_beside_a_loop_of_short_kernels() {
    for polling in [Polling::LowLatency, Polling::Balanced] {
        run_with(Device::builder().polling(polling), async |gpu| {
            let stream = gpu.stream();
            let mut counter = stream.zeros(1).await.unwrap();
            let neighbour = tokio::spawn(echo_between_sleeps());
            let mut turn = 0;
            while !neighbour.is_finished() {
                assert!(turn < 500_000, "the other tasks starved");
                gpu.count(&stream, &mut counter, turn).await.unwrap();
                turn += 1;
            }
            assert_eq!(neighbour.await.unwrap(), Vec::from_iter(0..20));
            assert_all(&stream, &counter, turn).await;
        });
    }
}

async fn assert_yields(mut step: impl AsyncFnMut(u32)) {
    let neighbour = tokio::spawn(async {});
    for turn in 0..TURNS {
        step(turn).await;
    }
    assert!(neighbour.is_finished(), "{TURNS} awaits never yielded");
}

#[test]
fn a_producer_that_awaits_only_ready_yields() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut counter = stream.zeros(1).await.unwrap();
        assert_yields(async |turn| {
            stream.ready().await.unwrap();
            gpu.count(&stream, &mut counter, turn).detach().unwrap();
        })
        .await;
        assert_all(&stream, &counter, TURNS).await;
    });
}

#[test]
fn a_loop_of_operations_that_finish_at_once_yields() {
    run(async |gpu| {
        assert_yields(async |_| gpu.synchronize().await.unwrap()).await;
    });
}
