//! What graphs and replays keep alive, and for how long.

use std::time::Duration;

use async_hip::testing::Call;
use async_hip::{Buffer, Device, Graph, Module, Out, Result};

use crate::rig::{MIB, Rig, SOURCE};
use crate::support::{self, eventually};

const WORDS: usize = 6 * MIB / 4;

async fn rig_with_room_for(buffers: usize) -> Result<Rig> {
    let settings = Device::builder().memory_limit((6 * buffers + 2) * MIB);
    Rig::on(support::device_with(settings).await).await
}

#[tokio::test]
async fn a_forgotten_replay_of_a_dropped_graph_keeps_its_memory_until_it_is_done() -> Result<()> {
    let rig = rig_with_room_for(1).await?;
    let (graph, _) = rig.appender(&mut rig.zeros(WORDS).await?, 1).await?;
    assert_fails!(rig.zeros(WORDS).await, OutOfMemory);

    let (held_up, gate) = rig.gated_stream().await;
    std::mem::forget(held_up.replay(&graph));
    drop((graph, held_up));
    let successor = rig.stream.zeros::<u32>(WORDS);
    assert!(!successor.is_finished());
    gate.open().await;
    assert!(
        rig.read(&successor.await?)
            .await
            .iter()
            .all(|&word| word == 0)
    );
    Ok(())
}

#[tokio::test]
async fn a_replaced_buffer_is_let_go_also_if_the_next_replay_is_aborted() -> Result<()> {
    let rig = rig_with_room_for(1).await?;
    for is_aborted in [false, true] {
        let (mut graph, node) = rig.appender(&mut rig.zeros(WORDS).await?, 1).await?;
        let mut small = rig.zeros(1).await?;
        graph.set_launch(&node, &rig.append, 1, (&mut small, 2))?;
        let (stream, gate) = rig.backlogged_stream().await?;
        let replay = stream.replay(&graph);
        assert!(!is_aborted || replay.abort());
        gate.open().await;
        assert_eq!(replay.await.is_err(), is_aborted);

        rig.zeros(WORDS).await?;
        stream.fill(&mut small, 1).detach()?;
        stream.replay(&graph).await?;
        assert_eq!(rig.read(&small).await, [12]);
    }
    Ok(())
}

#[tokio::test]
async fn a_replaced_buffer_is_freed_though_the_graph_is_never_replayed() -> Result<()> {
    let rig = Rig::new().await?;
    let (mut graph, node) = rig.appender(&mut rig.zeros(WORDS).await?, 1).await?;
    // Changed replays that are pending together give each of the driver's graphs a buffer.
    let (stream, gate) = rig.gated_stream().await;
    for _ in 0..3 {
        graph.set_launch(&node, &rig.append, 1, (&mut rig.zeros(WORDS).await?, 1))?;
        stream.replay(&graph).detach()?;
    }
    let mut small = rig.zeros(1).await?;
    graph.set_launch(&node, &rig.append, 1, (&mut small, 2))?;
    gate.open().await;
    let is_freed = || rig.gpu.memory_usage().device.in_use < MIB;
    eventually("the buffers were freed", is_freed).await;

    stream.replay(&graph).await?;
    assert_eq!(rig.read(&small).await, [2]);
    Ok(())
}

#[tokio::test]
async fn a_replay_long_after_a_change_builds_no_graph() -> Result<()> {
    let rig = Rig::simulated().await?;
    let (mut old, mut small) = (rig.zeros(WORDS).await?, rig.zeros(1).await?);
    let mut recording = rig.gpu.record();
    let node = recording.launch(&rig.append, 1, (&mut old, 1))?;
    let download = recording.download(&small)?;
    let mut graph = recording.build().await?;
    let mut new = rig.zeros(1).await?;
    rig.gpu.controls().fail_next(Call::CreateGraph);

    graph.set_launch(&node, &rig.append, 1, (&mut new, 2))?;
    tokio::time::sleep(Duration::from_millis(300)).await;
    drop(old);
    let is_freed = || rig.gpu.memory_usage().device.in_use < MIB;
    eventually("the buffer was freed", is_freed).await;
    // The update that frees it ends a moment later.
    tokio::time::sleep(Duration::from_millis(100)).await;
    rig.stream.fill(&mut small, 5).detach()?;
    assert_eq!(*rig.stream.replay(&graph).await?.take(&download)?, [5]);
    assert_eq!(rig.read(&new).await, [2]);
    Ok(())
}

#[tokio::test]
async fn an_allocation_right_after_a_change_gets_the_replaced_memory() -> Result<()> {
    let rig = rig_with_room_for(1).await?;
    let (mut graph, node) = rig.appender(&mut rig.zeros(WORDS).await?, 1).await?;
    let mut small = rig.zeros(1).await?;
    graph.set_launch(&node, &rig.append, 1, (&mut small, 2))?;
    // The allocation must not need the replay, which is behind it.
    let (successor, replay) = (rig.stream.zeros::<u32>(WORDS), rig.stream.replay(&graph));
    assert_eq!(successor.await?.len(), WORDS);
    replay.await?;
    assert_eq!(rig.read(&small).await, [2]);
    Ok(())
}

#[tokio::test]
async fn an_allocation_gets_the_replaced_memory_when_the_driver_has_no_more() -> Result<()> {
    for is_pending in [false, true] {
        let rig = Rig::simulated().await?;
        let (mut graph, node) = rig.appender(&mut rig.zeros(WORDS).await?, 1).await?;
        let mut small = rig.zeros(1).await?;
        let (stream, gate) = rig.gated_stream().await;
        if is_pending {
            stream.replay(&graph).detach()?;
        }
        rig.gpu.controls().set_out_of_memory(true);
        graph.set_launch(&node, &rig.append, 1, (&mut small, 2))?;
        let successor = rig.stream.zeros::<u32>(WORDS);
        tokio::time::sleep(Duration::from_millis(20)).await;
        gate.open().await;
        let successor = successor.await?;
        assert_fails!(rig.zeros(successor.len()).await, OutOfMemory);

        rig.gpu.controls().set_out_of_memory(false);
        stream.replay(&graph).await?;
        assert_eq!(rig.read(&small).await, [2]);
    }
    Ok(())
}

#[tokio::test]
async fn an_allocation_never_waits_for_a_replay_that_is_behind_it() -> Result<()> {
    let rig = Rig::simulated().await?;
    let (mut graph, node) = rig.appender(&mut rig.zeros(WORDS).await?, 1).await?;
    // Keeps the pool waiting until the graph has changed.
    let (stream, gate) = rig.gated_stream().await;
    let mut small = rig.zeros(1).await?;
    let mut dropped = rig.zeros(1).await?;
    stream.fill(&mut dropped, 1).detach()?;
    drop(dropped);
    rig.gpu.controls().set_out_of_memory(true);
    let (refused, replay) = (rig.stream.zeros::<u32>(WORDS), rig.stream.replay(&graph));
    graph.set_launch(&node, &rig.append, 1, (&mut small, 2))?;
    gate.open().await;
    assert_fails!(refused.await, OutOfMemory);
    replay.await.map(drop)
}

#[tokio::test]
async fn the_module_of_a_replaced_kernel_can_be_unloaded() -> Result<()> {
    let rig = Rig::new().await?;
    let (module, mut data) = (rig.gpu.module(SOURCE).await, rig.zeros(1).await?);
    // SAFETY: it stays within its slice.
    let append = unsafe { module.kernel::<(Out<[u32]>, u32)>("append") }?;
    let mut recording = rig.gpu.record();
    let node = recording.launch(&append, 1, (&mut data, 4))?;
    let mut graph = recording.build().await?;
    rig.stream.replay(&graph).await?;

    graph.set_launch(&node, &rig.append, 1, (&mut data, 2))?;
    drop(append);
    module.unload().await?;
    rig.stream.replay(&graph).await?;
    assert_eq!(rig.read(&data).await, [42]);
    Ok(())
}

async fn graph_with_own_module(rig: &Rig, data: &mut Buffer<u32>) -> Result<(Module, Graph)> {
    let module = rig.gpu.module(SOURCE).await;
    // SAFETY: it stays within its slice.
    let append = unsafe { module.kernel::<(Out<[u32]>, u32)>("append") }?;
    let mut recording = rig.gpu.record();
    recording.launch(&append, 1, (data, 4))?;
    let graph = recording.build().await?;
    Ok((module, graph))
}

#[tokio::test]
async fn an_unload_is_refused_for_a_graph_but_waits_for_a_replay() -> Result<()> {
    let rig = Rig::new().await?;
    let mut data = rig.zeros(1).await?;
    let (module, graph) = graph_with_own_module(&rig, &mut data).await?;
    assert_fails!(module.unload().await, ModuleInUse);
    rig.stream.replay(&graph).await?;

    let (module, graph) = graph_with_own_module(&rig, &mut data).await?;
    rig.stream.replay(&graph).detach()?;
    drop(graph);
    module.unload().await?;
    assert_eq!(rig.read(&data).await, [44]);
    Ok(())
}

#[tokio::test]
async fn nothing_is_left_of_dropped_graphs() -> Result<()> {
    let rig = Rig::simulated().await?;
    for is_awaited in [false, true] {
        let mut data = rig.zeros(8).await?;
        let mut recording = rig.gpu.record();
        let input = recording.upload_into(&mut data, rig.pinned(&[1; 8]).await?)?;
        recording.download(&data)?;
        let build = recording.build();
        if is_awaited {
            let mut graph = build.await?;
            for _ in 0..20 {
                graph.set_upload(&input, &mut rig.zeros(1).await?, rig.pinned(&[2]).await?)?;
                rig.gpu.stream().replay(&graph).detach()?;
            }
        }
    }
    eventually("everything was released", || {
        let usage = rig.gpu.memory_usage();
        usage.device.in_use + usage.pinned.in_use + rig.gpu.controls().live_graphs() == 0
    })
    .await;
    Ok(())
}

#[tokio::test]
async fn a_graph_is_updated_after_the_driver_has_freed_what_it_referred_to() -> Result<()> {
    let settings = Device::builder()
        .memory_limit(14 * MIB)
        .pinned_limit(8 * MIB);
    let rig = Rig::on(support::device_with(settings).await).await?;
    let (mut from, mut into) = (rig.zeros(1).await?, rig.zeros(1).await?);
    let mut recording = rig.gpu.record();
    let (fill, copy) = (
        recording.fill(&mut from, 0)?,
        recording.copy(&mut into, &from)?,
    );
    let download = recording.download(&into)?;
    let mut graph = recording.build().await?;
    for value in 1..=4 {
        let (mut large, mut other) = (rig.zeros(WORDS).await?, rig.zeros(WORDS).await?);
        graph.set_fill(&fill, &mut large, value)?;
        graph.set_copy(&copy, &mut other, &large)?;
        graph.set_download(&download, &other)?;
        assert_eq!(
            rig.stream.replay(&graph).await?.take(&download)?[WORDS - 1],
            value
        );

        graph.set_fill(&fill, &mut from, value + 10)?;
        graph.set_copy(&copy, &mut into, &from)?;
        graph.set_download(&download, &into)?;
        drop((large, other));
        // The pools must give their blocks back to the driver to make room for these.
        drop(rig.zeros(2 * WORDS).await?);
        drop(rig.gpu.pinned::<u8>(7 * MIB).await?);
        assert_eq!(
            *rig.stream.replay(&graph).await?.take(&download)?,
            [value + 10]
        );
    }
    Ok(())
}
