//! Launches, copies, globals, tasks and two devices.

use async_hip::Device;

use crate::Outcome;
use crate::kernels::{Kernels, ROUNDS, churned, combined, compare, pattern};

/// No multiple of any block's size.
const LEN: usize = 10_007;
const SHORT: usize = 64;

pub async fn launch(gpu: &Device) -> Outcome {
    let Kernels { combine, churn, .. } = Kernels::compile(gpu).await?;
    let stream = gpu.stream();
    let (mut expected, addend) = (pattern(LEN, 0), pattern(LEN, 1));
    let mut from = stream.upload(expected.clone()).await?;
    let mut into = stream.zeros::<u32>(LEN).await?;
    let constant = stream.upload(addend.clone()).await?;
    let runs = [
        ("one launch", gpu.stream(), 1),
        ("a run of launches", gpu.stream(), 100),
        ("a batch", gpu.stream().batched(), 200),
    ];
    for (name, stream, launches) in runs {
        for salt in 0..launches {
            stream
                .launch(&combine, LEN, (&from, &constant, &mut into, salt))
                .detach()?;
            std::mem::swap(&mut from, &mut into);
        }
        let result = stream.download(&from).await?;
        expected = (0..launches).fold(expected, |last, salt| combined(&last, &addend, salt));
        compare(name, &result, &expected)?;
    }

    let (mut slow, mut after) = (stream.zeros(SHORT).await?, stream.zeros(SHORT).await?);
    stream
        .launch(&churn, SHORT, (&mut slow, 1, ROUNDS))
        .detach()?;
    gpu.stream()
        .launch(&combine, SHORT, (&slow, &slow, &mut after, 2))
        .detach()?;
    let result = stream.download(&after).await?;
    let slow = churned(SHORT, 1);
    compare(
        "a launch after another stream's",
        &result,
        &combined(&slow, &slow, 2),
    )
}

pub async fn copies(gpu: &Device) -> Outcome {
    let stream = gpu.stream();
    // The longest passes through several staging blocks.
    for len in [1, LEN, 5_000_011] {
        let data = pattern(len, 2);
        let uploaded = stream.upload(data.clone()).await?;
        let mut copy = stream.zeros::<u32>(len).await?;
        compare("new memory", &stream.download(&copy).await?, &vec![0; len])?;
        stream.copy(&mut copy, &uploaded).detach()?;
        compare("ordinary memory", &stream.download(&copy).await?, &data)?;
    }

    let mut expected = pattern(LEN, 3);
    let mut pinned = gpu.pinned::<u32>(LEN).await?;
    pinned.copy_from_slice(&expected);
    let mut buffer = stream.upload(pinned).await?;
    stream
        .fill(&mut buffer.slice_mut(3..1000)?, 0x0102_0304)
        .detach()?;
    expected[3..1000].fill(0x0102_0304);
    let pinned = stream
        .download_into(&buffer, gpu.pinned::<u32>(LEN).await?)
        .await?;
    compare("pinned memory and a fill", &pinned, &expected)
}

pub async fn globals(gpu: &Device) -> Outcome {
    let Kernels { module, tally, .. } = Kernels::compile(gpu).await?;
    let (total, mut step) = (
        module.global::<u32>("total")?,
        module.global::<u32>("step")?,
    );
    let stream = gpu.stream();
    stream.launch(&tally, 1000, (1000,)).detach()?;
    compare("a variable", &stream.download(&total).await?, &[1007])?;

    stream.upload_into(&mut step, [5]).detach()?;
    stream.launch(&tally, 1000, (1000,)).detach()?;
    compare(
        "a changed constant",
        &stream.download(&total).await?,
        &[6007],
    )?;

    stream.reset_globals(&module).detach()?;
    compare("a reset", &stream.download(&total).await?, &[7])
}

/// Each row gets several tasks, whose order shows in the result.
pub async fn tasks(gpu: &Device) -> Outcome {
    const ROW: usize = 100;
    let Kernels { append, .. } = Kernels::compile(gpu).await?;
    let (stream, queue) = (gpu.stream(), gpu.task_queue());
    let mut expected = pattern(300 * ROW, 4);
    let mut table = stream.upload(expected.clone()).await?;
    for digit in 1..=4 {
        for mut row in table.chunks_mut(ROW)? {
            queue.submit(&append, ROW, (&mut row, digit)).detach()?;
        }
        let columns = Vec::from_iter((0..expected.len()).map(|i| (i % ROW) as u32));
        expected = combined(&expected, &columns, digit);
    }
    compare(
        "a table of tasks",
        &stream.download(&table).await?,
        &expected,
    )
}

/// Data goes there and back, with a kernel at each end, and nothing is awaited on the way.
pub async fn two_devices(first: &Device, second: &Device) -> Outcome {
    let churn = Kernels::compile(first).await?.churn;
    let combine = Kernels::compile(second).await?.combine;
    let (here, there) = (first.stream(), second.stream());
    let mut home = here.zeros::<u32>(SHORT).await?;
    let (mut arrived, mut result) = (there.zeros(SHORT).await?, there.zeros(SHORT).await?);

    here.launch(&churn, SHORT, (&mut home, 5, ROUNDS))
        .detach()?;
    there.copy(&mut arrived, &home).detach()?;
    there
        .launch(&combine, SHORT, (&arrived, &arrived, &mut result, 6))
        .detach()?;
    here.copy(&mut home, &result).detach()?;

    let (sent, returned) = (there.download(&arrived), here.download(&home));
    let expected = churned(SHORT, 5);
    compare(&format!("sent to {}", second.id()), &sent.await?, &expected)?;
    let expected = combined(&expected, &expected, 6);
    compare(
        &format!("back from {}", second.id()),
        &returned.await?,
        &expected,
    )
}
