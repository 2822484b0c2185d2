//! A CPU task's allocations never wait for memory that only its parent's end would free.

use std::sync::Arc;

use async_hip::{Device, Result};
use tokio::sync::Notify;

use crate::rig::{Rig, soon};
use crate::support;

const MB: usize = 1 << 20;

async fn rig() -> Rig {
    Rig::on(support::device_with(Device::builder().memory_limit(100 * MB)).await).await
}

#[tokio::test]
async fn a_task_is_refused_memory_that_is_held_behind_its_parent() -> Result<()> {
    let rig = rig().await;
    for (is_queued_behind, is_handed_on) in [(false, false), (true, false), (false, true)] {
        let (data, gpu, go_on) = (
            rig.shared(1).await,
            rig.gpu.clone(),
            Arc::new(Notify::new()),
        );
        let permission = go_on.clone();
        let bytes = if is_queued_behind { MB } else { 60 * MB };
        let parent = rig.alternate(move |_| {
            let (stream, permission) = (gpu.stream(), permission.clone());
            async move {
                permission.notified().await;
                let ask = async move { stream.zeros::<u8>(bytes).await };
                let answer = if is_handed_on {
                    tokio::spawn(ask).await?
                } else {
                    ask.await
                };
                assert_fails!(answer, OutOfMemory, "CPU task");
                Ok(())
            }
        });
        let launch = rig.start(&parent, &data, 1);
        drop(rig.stream.zeros::<u8>(60 * MB));
        let outside = is_queued_behind.then(|| rig.gpu.stream().zeros::<u8>(60 * MB));
        go_on.notify_one();
        soon(launch).await?;
        let later = outside.unwrap_or_else(|| rig.stream.zeros(60 * MB));
        assert_eq!(soon(later).await?.len(), 60 * MB);
    }
    Ok(())
}

#[tokio::test]
async fn a_task_with_room_to_spare_allocates_many_times_the_limit() -> Result<()> {
    let rig = rig().await;
    let (data, gpu) = (rig.shared(1).await, rig.gpu.clone());
    let parent = rig.alternate(move |_| {
        let stream = gpu.stream();
        async move {
            for size in (1..=10).cycle().take(50) {
                drop(stream.zeros::<u8>(size * MB));
                assert_eq!(stream.zeros::<u8>(MB).await?.len(), MB);
            }
            Ok(())
        }
    });
    let launch = rig.start(&parent, &data, 1);
    drop(rig.stream.zeros::<u8>(60 * MB));
    soon(launch).await
}
