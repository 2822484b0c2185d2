//! Casts, and the parts of a slice that are borrowed for reading.

use async_hip::Result;

use crate::rig::Rig;

#[tokio::test]
async fn a_cast_is_the_same_memory_in_the_same_order() -> Result<()> {
    let rig = Rig::new().await;
    let (gated, gate) = rig.gated_stream().await;
    let mut bytes = gated.enqueue_upload([1_u8, 0, 0, 0, 2, 0, 0, 0])?;
    assert_eq!(bytes.cast::<u32>()?.len(), 2);
    rig.append_on(&rig.stream, bytes.cast_mut()?, 3).detach()?;
    let halves = rig.gpu.stream().download(bytes.slice(4..)?.cast::<u16>()?);
    gate.open().await;
    assert_eq!(halves.await?, [23, 0]);

    let mut words = bytes.into_cast::<u32>()?;
    rig.poison(&mut words.slice_mut(1..)?).await;
    let bytes = words.cast::<u8>()?;
    assert_eq!(rig.read(&bytes.slice(..4)?).await, [13, 0, 0, 0]);
    assert_fails!(rig.stream.download(&bytes.slice(..5)?).await, Poisoned);
    Ok(())
}

#[tokio::test]
async fn a_cast_needs_whole_aligned_elements() -> Result<()> {
    let rig = Rig::new().await;
    let mut bytes = rig.gpu.scratch::<u8>(24)?;
    for (start, len) in (0..12).flat_map(|start| (0..12).map(move |len| (start, len))) {
        let mut part = bytes.slice_mut(start..start + len)?;
        let expected = (start % 2 == 0 && len % 6 == 0).then_some(len / 6);
        assert_eq!(part.cast::<[u16; 3]>().ok().map(|it| it.len()), expected);
        assert_eq!(
            part.cast_mut::<[u16; 3]>().ok().map(|it| it.len()),
            expected
        );
    }
    let misaligned = bytes.slice(2..6)?;
    assert_fails!(
        misaligned.cast::<f32>(),
        InvalidCast,
        "`[u8]` to `[f32]`",
        "start"
    );
    assert_fails!(bytes.into_cast::<[u8; 5]>(), InvalidCast, "24 bytes", "5");
    Ok(())
}

#[tokio::test]
async fn chunks_and_halves_are_shared_borrows() -> Result<()> {
    let rig = Rig::new().await;
    let (data, mut sum) = (
        rig.upload(&[1, 2, 3, 4, 5]).await,
        rig.upload(&[0, 0]).await,
    );
    let (chunks, (front, back)) = (Vec::from_iter(data.chunks(2)?), data.split_at(3)?);
    assert_eq!(Vec::from_iter(chunks.iter().map(|it| it.len())), [2, 2, 1]);
    (rig.stream
        .launch(&rig.add, 2, (&chunks[1], &back, &mut sum)))
    .await?;
    assert_eq!(rig.read(&sum).await, [7, 9]);
    assert_eq!(rig.read(&front).await, [1, 2, 3]);

    assert_eq!(data.chunks(usize::MAX)?.len(), 1);
    assert_eq!(data.split_at(5)?.1.chunks(1)?.len(), 0);
    assert_fails!(data.chunks(0), InvalidSetting, "chunk");
    assert_fails!(data.split_at(6), OutOfRange);
    Ok(())
}
