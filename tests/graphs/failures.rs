//! Poison, withdrawal, and failures of the driver and the device.

use async_hip::testing::Call;
use async_hip::{Device, Result};

use crate::rig::Rig;
use crate::support;

#[tokio::test]
async fn poison_passes_through_a_replay_unless_it_is_overwritten_first() -> Result<()> {
    let rig = Rig::new().await?;
    let (mut input, mut output) = (rig.zeros(4).await?, rig.zeros(4).await?);
    let mut recording = rig.gpu.record();
    recording.fill(&mut input.slice_mut(1..3)?, 5)?;
    recording.copy(&mut output, &input)?;
    recording.fill(&mut input.slice_mut(3..)?, 6)?;
    let graph = recording.build().await?;

    rig.poison(&mut input.slice_mut(1..3)?).await?;
    rig.poison(&mut output).await?;
    rig.stream.replay(&graph).await?;
    assert_eq!(rig.read(&output).await, [0, 5, 5, 0]);

    rig.poison(&mut input.slice_mut(3..)?).await?;
    assert_fails!(rig.stream.replay(&graph).await, Poisoned, "cancelled");
    assert_fails!(rig.stream.download(&output).await, Poisoned, "cancelled");
    assert_eq!(rig.read(&input.slice(..1)?).await, [0]);
    Ok(())
}

#[tokio::test]
async fn a_change_outlives_the_aborted_replay_that_was_to_bring_it() -> Result<()> {
    let rig = Rig::new().await?;
    let mut data = rig.zeros(1).await?;
    let (graph, _) = rig.appender(&mut data, 2).await?;
    let (stream, gate) = rig.backlogged_stream().await?;
    let aborted = stream.replay(&graph);
    assert!(aborted.abort());
    let poisoned = stream.download(&data);
    stream.fill(&mut data, 1).detach()?;
    stream.replay(&graph).detach()?;
    gate.open().await;
    assert_fails!(aborted.await, Cancelled);
    assert_fails!(poisoned.await, Poisoned);
    assert_eq!(rig.read(&data).await, [12]);
    Ok(())
}

#[tokio::test]
async fn a_failed_driver_call_fails_one_replay() -> Result<()> {
    let rig = Rig::simulated().await?;
    let mut data = rig.zeros(1).await?;
    rig.gpu.controls().fail_next(Call::CreateGraph);
    assert_fails!(rig.appender(&mut data, 0).await, Driver, "CreateGraph");

    for call in [Call::LaunchGraph, Call::RecordEvent] {
        let (graph, _) = rig.appender(&mut data, 2).await?;
        let stream = &rig.stream;
        rig.gpu.controls().fail_next(call);
        let (failed, poisoned) = (stream.replay(&graph), stream.download(&data));
        stream.fill(&mut data, 1).detach()?;
        stream.replay(&graph).detach()?;
        assert_fails!(failed.await, Driver, format!("{call:?}"));
        assert_fails!(poisoned.await, Poisoned);
        assert_eq!(rig.read(&data).await, [12]);
    }
    Ok(())
}

#[tokio::test]
async fn replays_that_are_refused_as_overload_touch_nothing() -> Result<()> {
    let rig = Rig::on(support::device_with(Device::builder().backlog_limit(8)).await).await?;
    let mut data = rig.zeros(1).await?;
    let (mut graph, node) = rig.appender(&mut data, 0).await?;
    let (stream, gate) = rig.backlogged_stream().await?;
    let mut accepted = 0;
    for amount in 1..=50 {
        graph.set_launch(&node, &rig.count, 1, (&data, amount))?;
        match stream.replay(&graph).detach() {
            Ok(()) => accepted += amount,
            refusal => assert_fails!(refusal, Overloaded),
        }
    }
    assert!(accepted < 50 * 51 / 2);
    gate.open().await;
    rig.stream.replay(&graph).await?;
    assert_eq!(rig.read(&data).await, [accepted + 50]);
    Ok(())
}

#[tokio::test]
async fn a_fault_resolves_every_replay_and_names_the_graphs_kernels() -> Result<()> {
    let rig = Rig::simulated().await?;
    let (mut data, controls) = (rig.zeros(1).await?, rig.gpu.controls());
    let (mut graph, node) = rig.appender(&mut data, 0).await?;
    let _gate = controls.gate(&rig.stream)?;
    let mut replays = Vec::new();
    for digit in 0..10 {
        graph.set_launch(&node, &rig.append, 1, (&mut data, digit))?;
        replays.push(rig.stream.replay(&graph));
    }
    support::eventually("some were launched", || controls.graph_launches() > 2).await;
    controls.fault("overheated");
    for replay in replays {
        assert_fails!(replay.await, DeviceFault, "overheated", "append");
    }
    assert_fails!(rig.stream.replay(&graph).await, DeviceFault);
    Ok(())
}

#[tokio::test]
async fn a_change_that_the_driver_refuses_builds_the_graph_anew() -> Result<()> {
    let rig = Rig::simulated().await?;
    let mut data = rig.zeros(4).await?;
    let mut recording = rig.gpu.record();
    let fill = recording.fill(&mut data.slice_mut(..2)?, 0)?;
    let launch = recording.launch(&rig.append, 4, (&mut data, 1))?;
    let mut graph = recording.build().await?;
    rig.stream.replay(&graph).await?;

    rig.gpu.controls().fail_next(Call::UpdateGraph);
    graph.set_fill(&fill, &mut data, 7)?;
    rig.stream.replay(&graph).await?;
    assert_eq!(rig.read(&data).await, [71; 4]);

    rig.gpu.controls().fail_next(Call::UpdateGraph);
    graph.set_launch(&launch, &rig.count, 1, (&data, 2))?;
    rig.stream.replay(&graph).await?;
    assert_eq!(rig.read(&data).await[0], 9);

    // Only if that fails too does the replay.
    rig.gpu.controls().fail_next(Call::UpdateGraph);
    rig.gpu.controls().fail_next(Call::CreateGraph);
    graph.set_launch(&launch, &rig.count, 1, (&data, 3))?;
    assert_fails!(rig.stream.replay(&graph).await, Driver, "CreateGraph");
    rig.stream.replay(&graph).await?;
    assert_eq!(rig.read(&data).await[0], 10);
    Ok(())
}
