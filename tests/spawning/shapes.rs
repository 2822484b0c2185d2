//! Every spawned GPU task runs once, with its own arguments, indices and shared memory.

use async_hip::{In, Out, Result, Shape};

use crate::assertions::assert_same;
use crate::rig::{Digits, Rig, Tally, one_thread};

#[tokio::test]
async fn each_shape_runs_its_exact_number_of_subtasks() -> Result<()> {
    let rig = Rig::new().await;
    let one_block = Shape::new(1, 64);
    for (name, shape, n, subtasks) in [
        ("flat", Shape::new(1, 64), 0, 0),
        ("flat", Shape::new(0, 64), 1, 0),
        ("flat", Shape::new(1, 64), 1, 1),
        ("flat", Shape::new(16_384, 256), 65_536, 65_536),
        ("loop", one_block, 1024, 65_536),
        ("recursive", one_block, 1024, 69_696),
        ("binary", one_thread(), 65_536, 65_536),
        ("trees::quaternary", one_thread(), 10_001, 10_001),
        ("ping", one_thread(), 300, 301),
    ] {
        let found = rig.tally(&rig.parent(name), shape, n).await?;
        assert_eq!(found, subtasks, "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn children_of_mixed_sizes_have_their_own_indices_and_barriers() -> Result<()> {
    let rig = Rig::new().await;
    let parent = rig.parent::<(In<[u32]>, Out<[u32]>)>("spawn_sizes");
    let mixes = [
        Vec::from_iter(1..=128),
        Vec::from_iter((0..200).map(|i| i * 37 % 700)),
        Vec::from_iter((0..40).map(|i| i * 301)),
        vec![3, 140_000, 129],
    ];
    for sizes in mixes {
        let expected = Vec::from_iter(sizes.iter().map(|&size: &u32| {
            let threads = size.next_multiple_of(size.clamp(1, 128));
            (1..=threads).fold(0, u32::wrapping_add)
        }));
        let mut sums = rig.zeros(sizes.len()).await;
        let sizes = rig.stream.upload(sizes).await?;
        let launch = (rig.stream).launch_parent(&parent, sizes.len(), (&sizes, &mut sums));
        launch.await?;
        assert_same(&rig.stream.download(&sums).await?, &expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_child_sees_earlier_writes_and_another_stream_sees_the_last() -> Result<()> {
    let rig = Rig::new().await;
    let (parent, mut data) = (
        rig.parent::<Digits>("write_then_spawn"),
        rig.zeros(3000).await,
    );
    (rig.stream.launch_parent(&parent, 3000, (&mut data, 5))).detach()?;
    let expected = Vec::from_iter((0..3000).map(|i| i << 5));
    assert_same(&rig.gpu.stream().download(&data).await?, &expected);
    Ok(())
}

#[tokio::test]
async fn arguments_are_converted_and_keep_their_places() -> Result<()> {
    let rig = Rig::new().await;
    let (parent, mut sum) = (rig.parent::<Digits>("spawn_odd_layout"), rig.zeros(1).await);
    (rig.stream
        .launch_parent(&parent, one_thread(), (&mut sum, 50_000)))
    .await?;
    assert_eq!(rig.stream.download(&sum).await?, [54_321]);
    Ok(())
}

#[tokio::test]
async fn a_scope_waits_for_the_descendants_of_all_its_parents() -> Result<()> {
    let rig = Rig::new().await;
    let parent = rig.parent::<Tally>("binary");
    let tallies = [rig.zeros(1).await, rig.zeros(1).await, rig.zeros(1).await];
    let scope = rig.gpu.scope(async |s| {
        let start = |tally| s.launch_parent(&parent, 1, (tally, 100));
        Ok(Vec::from_iter(
            tallies.iter().chain(&tallies).map(|t| start(t)),
        ))
    });
    assert!(scope.await?.iter().all(|child| child.is_finished()));
    for tally in &tallies {
        assert_eq!(rig.stream.download(tally).await?, [200]);
    }
    Ok(())
}

#[tokio::test]
async fn a_wave_may_need_more_launches_than_are_made_at_once() -> Result<()> {
    let rig = Rig::new().await;
    let source = include_str!("../kernels/spawning_wide.hip");
    // SAFETY: they only update the first element, atomically, and `tally` gives them one.
    let wide = unsafe { rig.gpu.module(source).await.parent("wide") }?;
    let tally = rig.tally(&wide, Shape::new(1, 1), 40).await?;
    assert_eq!(tally, 7 * 40 * 1001);
    Ok(())
}
