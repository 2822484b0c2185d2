//! A replay is an operation like any other.

use std::time::Duration;

use async_hip::Result;
use futures::executor::block_on;
use futures::future::try_join_all;

use crate::rig::Rig;
use crate::support::eventually;

#[tokio::test]
async fn replays_are_ordered_against_other_streams_by_their_buffers() -> Result<()> {
    let rig = Rig::new().await?;
    let mut data = rig.zeros(1).await?;
    let (graph, _) = rig.appender(&mut data, 2).await?;
    let (held_up, gate) = rig.gated_stream().await;
    held_up.launch(&rig.append, 1, (&mut data, 1)).detach()?;
    let replay = rig.stream.replay(&graph);
    rig.gpu
        .stream()
        .launch(&rig.append, 1, (&mut data, 3))
        .detach()?;
    held_up.replay(&graph).detach()?;
    assert!(!replay.is_finished());
    gate.open().await;
    assert_eq!(rig.read(&data).await, [1232]);
    Ok(())
}

#[tokio::test]
async fn unchanged_replays_reach_the_driver_without_waiting_for_each_other() -> Result<()> {
    let rig = Rig::simulated().await?;
    let (mut data, controls) = (rig.zeros(1).await?, rig.gpu.controls());
    let (graph, _) = rig.appender(&mut data, 1).await?;
    let (held_up, gate) = rig.gated_stream().await;
    let streams = [&held_up, &held_up, &rig.stream].into_iter().cycle();
    let replays = Vec::from_iter(streams.take(9).map(|stream| stream.replay(&graph)));
    eventually("all were launched", || controls.graph_launches() == 10).await;
    assert_eq!(controls.live_graphs(), 1);
    gate.open().await;
    try_join_all(replays).await?;
    assert_eq!(rig.read(&data).await, [111_111_111]);
    Ok(())
}

#[tokio::test]
async fn thousands_of_replays_behind_a_gate_block_nobody() -> Result<()> {
    let rig = Rig::new().await?;
    let data = rig.zeros(1).await?;
    let mut recording = rig.gpu.record();
    recording.launch(&rig.count, 1, (&data, 1))?;
    let graph = recording.build().await?;
    rig.stream.replay(&graph).await?;
    let (held_up, gate) = rig.gated_stream().await;
    let replays = Vec::from_iter((1..3000).map(|_| held_up.replay(&graph)));
    gate.open().await;
    try_join_all(replays).await?;
    assert_eq!(rig.read(&data).await, [3000]);
    Ok(())
}

#[tokio::test]
async fn threads_replay_one_graph_at_once() -> Result<()> {
    let rig = Rig::new().await?;
    for has_download in [false, true] {
        let data = rig.zeros(1).await?;
        let mut recording = rig.gpu.record();
        recording.launch(&rig.count, 1, (&data, 1))?;
        let download = has_download.then(|| recording.download(&data).unwrap());
        let graph = recording.build().await?;
        let replay_many = || {
            let stream = graph.device().stream();
            block_on(try_join_all((0..100).map(|_| stream.replay(&graph)))).unwrap()
        };
        let values = std::thread::scope(|scope| {
            [(); 4]
                .map(|()| scope.spawn(replay_many))
                .map(|thread| thread.join().unwrap())
        });
        assert_eq!(rig.read(&data).await, [400]);
        if let Some(download) = download {
            let values = values.into_iter().flatten();
            let mut seen = Vec::from_iter(values.map(|mut v| v.take(&download).unwrap()[0]));
            seen.sort_unstable();
            assert!(seen.into_iter().eq(1..=400));
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_replay_can_be_timed() -> Result<()> {
    let rig = Rig::new().await?;
    let (graph, _) = rig.appender(&mut rig.zeros(1).await?, 1).await?;
    let replay = rig.stream.timed().replay(&graph);
    let event = replay.event();
    replay.await?;
    assert!(event.timing().is_some());
    Ok(())
}

#[tokio::test]
async fn a_replay_keeps_its_permit_until_the_device_is_done() -> Result<()> {
    let rig = Rig::new().await?;
    let (graph, _) = rig.appender(&mut rig.zeros(1).await?, 1).await?;
    let admission = rig.gpu.admission(1, 1);
    let (held_up, gate) = rig.gated_stream().await;
    held_up
        .with_permit(admission.acquire(1, 0).await?)
        .replay(&graph)
        .detach()?;
    assert_fails!(admission.try_acquire(1, 0), Overloaded);
    gate.open().await;
    drop(admission.acquire(1, 0).await?);
    Ok(())
}

#[tokio::test]
async fn a_shutdown_drains_replays_and_refuses_new_ones() -> Result<()> {
    let rig = Rig::new().await?;
    let (graph, _) = rig.appender(&mut rig.zeros(1).await?, 1).await?;
    let (held_up, gate) = rig.gated_stream().await;
    let replay = held_up.replay(&graph);
    let shutdown = rig.gpu.shutdown(Duration::from_secs(30));
    assert_fails!(held_up.replay(&graph).await, ShutDown);
    assert_fails!(rig.gpu.record().build().await, ShutDown);
    gate.open().await;
    shutdown.await?;
    assert!(replay.is_finished());
    replay.await.map(drop)
}
