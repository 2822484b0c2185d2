//! The shapes of graph that runtimes are known to get wrong.

use std::fmt::LowerHex;

use async_hip::Device;
use async_hip::bytemuck::Pod;

use crate::Outcome;
use crate::kernels::{Kernels, ROUNDS, churned, combined, compare, pattern};

const LEN: usize = 64;
const REPLAYS: u32 = 4;

pub async fn check(gpu: &Device) -> Outcome {
    let kernels = Kernels::compile(gpu).await?;
    for width in [6, 12] {
        fan_out(gpu, &kernels, width).await?;
    }
    fill_between_kernels(gpu, &kernels).await?;
    fill(gpu, [0x5a_u8, 0xc3]).await?;
    fill(gpu, [0x0102_u16, 0xfe03]).await?;
    fill(gpu, [0x0102_0304_u32, 0xfe05_0607]).await?;
    fill(gpu, [0x0102_0304_0506_0708_u64, 9]).await
}

/// A slow root has many successors, of which the second also follows another root. Each replay has
/// new seeds, so a successor that starts early reads the values of the one before.
async fn fan_out(gpu: &Device, kernels: &Kernels, width: u32) -> Outcome {
    let (Kernels { churn, combine, .. }, stream) = (kernels, gpu.stream());
    let (mut a, mut b) = (stream.zeros(LEN).await?, stream.zeros(LEN).await?);
    let mut recording = gpu.record();
    let first = recording.launch(churn, LEN, (&mut a, 1, ROUNDS))?;
    let second = recording.launch(churn, LEN, (&mut b, 2, ROUNDS))?;
    let mut outputs = Vec::new();
    for successor in 0..width {
        let mut out = stream.zeros(LEN).await?;
        let other = if successor == 1 { &b } else { &a };
        recording.launch(combine, LEN, (&a, other, &mut out, successor))?;
        outputs.push(out);
    }
    let mut graph = recording.build().await?;

    for replay in 1..=REPLAYS {
        graph.set_launch(&first, churn, LEN, (&mut a, replay, ROUNDS))?;
        graph.set_launch(&second, churn, LEN, (&mut b, !replay, ROUNDS))?;
        stream.replay(&graph).await?;
        let (a, b) = (churned(LEN, replay), churned(LEN, !replay));
        for (successor, out) in (0..).zip(&outputs) {
            let expected = combined(&a, if successor == 1 { &b } else { &a }, successor);
            let what = format!("successor {} of {width} in replay {replay}", successor + 1);
            compare(&what, &stream.download(out).await?, &expected)?;
        }
    }
    Ok(())
}

/// The fill overwrites half of what a slow kernel writes, and the graph downloads the outcome.
async fn fill_between_kernels(gpu: &Device, kernels: &Kernels) -> Outcome {
    let (Kernels { churn, combine, .. }, stream) = (kernels, gpu.stream());
    let (mut data, mut out) = (stream.zeros(LEN).await?, stream.zeros(LEN).await?);
    let mut recording = gpu.record();
    recording.launch(churn, LEN, (&mut data, 3, ROUNDS))?;
    let fill = recording.fill(&mut data.slice_mut(LEN / 2..)?, 0)?;
    recording.launch(combine, LEN, (&data, &data, &mut out, 4))?;
    let download = recording.download(&out)?;
    let mut graph = recording.build().await?;

    let mut expected = churned(LEN, 3);
    for value in pattern(REPLAYS as usize, 5) {
        graph.set_fill(&fill, &mut data.slice_mut(LEN / 2..)?, value)?;
        let result = stream.replay(&graph).await?.take(&download)?;
        expected[LEN / 2..].fill(value);
        compare(
            "a fill between two kernels",
            &result,
            &combined(&expected, &expected, 4),
        )?;
    }
    Ok(())
}

/// Two fills overlap at odd places, and leave the ends alone.
async fn fill<T>(gpu: &Device, [outer, inner]: [T; 2]) -> Outcome
where
    T: Pod + PartialEq + LowerHex + Send + Sync,
{
    let stream = gpu.stream();
    let mut data = stream.zeros::<T>(4099).await?;
    let mut recording = gpu.record();
    recording.fill(&mut data.slice_mut(1..4098)?, outer)?;
    recording.fill(&mut data.slice_mut(7..1030)?, inner)?;
    let graph = recording.build().await?;

    let mut expected = vec![T::zeroed(); data.len()];
    expected[1..4098].fill(outer);
    expected[7..1030].fill(inner);
    let what = format!("fills of {}-byte values", size_of::<T>());
    for _ in 0..REPLAYS {
        stream.fill(&mut data, T::zeroed()).detach()?;
        stream.replay(&graph).await?;
        compare(&what, &stream.download(&data).await?, &expected)?;
    }
    Ok(())
}
