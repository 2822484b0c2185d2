//! Changing arguments between replays.

use async_hip::Result;
use async_hip::testing::Call;
use futures::future::try_join_all;

use crate::rig::Rig;
use crate::support::eventually;

#[tokio::test]
async fn changes_behind_a_gate_block_nobody_and_affect_only_later_replays() -> Result<()> {
    let rig = Rig::new().await?;
    let mut data = rig.zeros(1).await?;
    let (mut graph, node) = rig.appender(&mut data, 0).await?;
    let (held_up, gate) = rig.gated_stream().await;
    for digit in 1..=9 {
        graph.set_launch(&node, &rig.append, 1, (&mut data, digit))?;
        held_up.replay(&graph).detach()?;
    }
    gate.open().await;
    assert_eq!(rig.read(&data).await, [123_456_789]);
    Ok(())
}

#[tokio::test]
async fn changed_replays_are_pipelined_through_a_few_driver_graphs() -> Result<()> {
    let rig = Rig::simulated().await?;
    let (mut data, controls) = (rig.zeros(1).await?, rig.gpu.controls());
    let (mut graph, node) = rig.appender(&mut data, 0).await?;
    let (held_up, gate) = rig.gated_stream().await;
    for amount in 1..=100 {
        graph.set_launch(&node, &rig.count, 1, (&data, amount))?;
        held_up.replay(&graph).detach()?;
    }
    eventually("three were launched", || controls.graph_launches() == 4).await;
    controls.fail_next(Call::CreateGraph);
    gate.open().await;
    assert_eq!(rig.read(&data).await, [5050]);
    assert_eq!(controls.live_graphs(), 3);
    Ok(())
}

#[tokio::test]
async fn swapping_buffers_builds_nothing() -> Result<()> {
    let rig = Rig::simulated().await?;
    let (mut a, mut b) = (rig.zeros(1).await?, rig.zeros(1).await?);
    let mut recording = rig.gpu.record();
    let (fill, copy) = (recording.fill(&mut a, 0)?, recording.copy(&mut b, &a)?);
    recording.fill(&mut rig.zeros(1).await?, 0)?;
    let mut graph = recording.build().await?;
    rig.gpu.controls().fail_next(Call::CreateGraph);
    for value in 1..10 {
        b = rig.zeros(value as usize / 3 + 1).await?;
        let mut from = rig.zeros(b.len()).await?;
        graph.set_fill(&fill, &mut from, value)?;
        graph.set_copy(&copy, &mut b, &from)?;
        rig.stream.replay(&graph).await?;
        assert_eq!(rig.read(&b).await, vec![value; b.len()]);
    }
    Ok(())
}

#[tokio::test]
async fn conflicts_that_alternate_build_the_graph_anew_only_once() -> Result<()> {
    let rig = Rig::simulated().await?;
    let (mut a, mut b, mut c) = (
        rig.zeros(1).await?,
        rig.zeros(1).await?,
        rig.zeros(1).await?,
    );
    let mut recording = rig.gpu.record();
    recording.fill(&mut a, 1)?;
    recording.fill(&mut b, 2)?;
    let copy = recording.copy(&mut c, &a)?;
    let mut graph = recording.build().await?;

    graph.set_copy(&copy, &mut c, &b)?;
    rig.stream.replay(&graph).await?;
    rig.gpu.controls().fail_next(Call::CreateGraph);
    for (from, expected) in [(&a, 1), (&b, 2), (&a, 1)] {
        graph.set_copy(&copy, &mut c, from)?;
        rig.stream.replay(&graph).await?;
        assert_eq!(rig.read(&c).await, [expected]);
    }
    Ok(())
}

#[tokio::test]
async fn a_new_conflict_needs_a_new_driver_graph() -> Result<()> {
    let rig = Rig::simulated().await?;
    let (mut a, mut b) = (rig.zeros(1).await?, rig.zeros(1).await?);
    let mut recording = rig.gpu.record();
    recording.fill(&mut a, 1)?;
    let fill = recording.fill(&mut b, 2)?;
    let mut graph = recording.build().await?;
    graph.set_fill(&fill, &mut a, 2)?;
    rig.gpu.controls().fail_next(Call::CreateGraph);
    assert_fails!(rig.stream.replay(&graph).await, Driver, "CreateGraph");
    rig.stream.replay(&graph).await?;
    assert_eq!(rig.read(&a).await, [2]);
    Ok(())
}

#[tokio::test]
async fn every_node_of_a_long_chain_can_change_at_once() -> Result<()> {
    let rig = Rig::new().await?;
    let mut data = rig.zeros(1).await?;
    let mut recording = rig.gpu.record();
    let nodes = (0..256).map(|_| recording.launch(&rig.append, 1, (&mut data, 0)));
    let nodes = nodes.collect::<Result<Vec<_>>>()?;
    let (mut graph, mut expected) = (recording.build().await?, 0_u32);
    let source = rig.zeros(1).await?;
    for round in 0..5 {
        for (salt, node) in (round..).zip(&nodes) {
            graph.set_launch(node, &rig.mix, 1, (&source, &mut data, salt))?;
            expected = expected.wrapping_mul(31).wrapping_add(salt);
        }
        rig.stream.replay(&graph).detach()?;
    }
    assert_eq!(rig.read(&data).await, [expected]);
    Ok(())
}

#[tokio::test]
async fn a_replay_that_is_overtaken_by_a_later_change_keeps_its_own_arguments() -> Result<()> {
    let rig = Rig::new().await?;
    let (mut early, mut late) = (rig.zeros(1).await?, rig.zeros(1).await?);
    let (mut graph, node) = rig.appender(&mut early, 1).await?;
    let (stream, gate) = rig.backlogged_stream().await?;
    let overtaken = stream.replay(&graph);
    graph.set_launch(&node, &rig.append, 1, (&mut late, 2))?;
    // Without waiting, as building a graph for it could wait for the gate.
    let overtaking = rig.stream.replay(&graph);
    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    gate.open().await;
    overtaken.await.and(overtaking.await)?;
    assert_eq!([rig.read(&early).await, rig.read(&late).await], [[1], [2]]);
    Ok(())
}

#[tokio::test]
async fn a_changed_replay_takes_whichever_driver_graph_is_free_first() -> Result<()> {
    let rig = Rig::simulated().await?;
    let (mut data, controls) = (rig.zeros(1).await?, rig.gpu.controls());
    let (mut graph, node) = rig.appender(&mut data, 0).await?;
    let mut buffers = try_join_all((0..3).map(|_| rig.zeros(1))).await?;
    // The first round builds all three graphs, which may not happen beside several gates.
    let (stream, gate) = rig.gated_stream().await;
    for amount in 1..=3 {
        graph.set_launch(&node, &rig.count, 1, (&data, amount))?;
        stream.replay(&graph).detach()?;
    }
    eventually("three were launched", || controls.graph_launches() == 4).await;
    gate.open().await;
    stream.synchronize().await?;

    let mut gates = Vec::new();
    for (launched, buffer) in (5..).zip(&mut buffers) {
        let (stream, gate) = rig.gated_stream().await;
        graph.set_launch(&node, &rig.count, 1, (buffer, 1))?;
        stream.replay(&graph).detach()?;
        eventually("it was launched", || controls.graph_launches() == launched).await;
        gates.push(gate);
    }
    graph.set_launch(&node, &rig.count, 1, (&data, 10))?;
    let replay = rig.stream.replay(&graph);
    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    gates.remove(1).open().await;
    replay.await?;
    assert_eq!(rig.read(&data).await, [16]);
    for gate in gates {
        gate.open().await;
    }
    Ok(())
}
