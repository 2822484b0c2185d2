//! The longest that a call or a poll holds its thread, while the driver stalls in every known way.
//!
//! Each provocation runs beside a 200 ms kernel, while a bystander keeps launching on another
//! stream. Every poll of both is timed, and a poll makes a few calls at most.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use async_hip::{Device, Module, Shape, Stream};
use tokio::task::yield_now;

use crate::Result;
use crate::counters::Counting;
use crate::report::Row;
use crate::rig::Rig;
use crate::sequence::BLOCK;

const KERNEL: Duration = Duration::from_millis(200);
const MIB: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
enum Provocation {
    FreeDeviceMemory,
    FreePinnedMemory,
    PinMemory,
    GrowAndTrimThePool,
    LoadAndFirstLaunch,
    Unload,
    CopyPageableMemory,
    FillTheQueue,
    CreateAndDropStreams,
}

const PROVOCATIONS: [Provocation; 9] = [
    Provocation::FreeDeviceMemory,
    Provocation::FreePinnedMemory,
    Provocation::PinMemory,
    Provocation::GrowAndTrimThePool,
    Provocation::LoadAndFirstLaunch,
    Provocation::Unload,
    Provocation::CopyPageableMemory,
    Provocation::FillTheQueue,
    Provocation::CreateAndDropStreams,
];

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let mut worst = Duration::ZERO;
    for provocation in PROVOCATIONS {
        let longest = provoke(rig, provocation).await?;
        if longest > KERNEL / 200 {
            eprintln!("{provocation:?} held a worker for {longest:?}");
        }
        worst = worst.max(longest);
    }
    Ok(vec![Row {
        case: "worker_stall",
        unit: "us",
        ours: worst.as_secs_f64() * 1e6,
        baseline: Some(KERNEL.as_secs_f64() * 1e6),
    }])
}

async fn provoke(rig: &Rig, provocation: Provocation) -> Result<Duration> {
    // With no cache, and room for one large pinned buffer only, drops become the driver's frees.
    let settings = Device::builder()
        .trim_after(Duration::ZERO)
        .pinned_limit(256 * MIB);
    let gpu = settings.open(rig.gpu.id()).await?;
    let (stream, other) = (gpu.stream(), gpu.stream());
    let mut buffer = stream.zeros::<u8>(4 * MIB).await?;
    let mut bytes = vec![1_u8; 4 * MIB];
    let pinned = gpu.pinned::<u8>(MIB).await?;
    let module = load(rig, &gpu).await?;

    let long_kernel = rig.launch_busy(&stream, KERNEL.as_micros() as u32);
    tokio::time::sleep(Duration::from_millis(2)).await;
    let is_over = AtomicBool::new(false);

    let provoker = async {
        match provocation {
            Provocation::FreeDeviceMemory => drop(buffer),
            Provocation::FreePinnedMemory => {
                drop(pinned);
                gpu.pinned::<u8>(256 * MIB).await?;
            }
            Provocation::PinMemory => drop(gpu.pinned::<u8>(254 * MIB).await?),
            Provocation::GrowAndTrimThePool => drop(other.zeros::<u8>(4096 * MIB).await?),
            Provocation::LoadAndFirstLaunch => {
                let (module, launch) = (load(rig, &gpu).await?, rig.sequence.next());
                let name = format!("count_{}", launch.kernel);
                // SAFETY: it only adds to the first element, if that exists.
                let fresh: Counting = unsafe { module.kernel(&name) }?;
                let arguments = (&**rig.counters.of(launch), launch.amount);
                other
                    .launch(&fresh, Shape::new(1, BLOCK), arguments)
                    .await?;
            }
            Provocation::Unload => module.unload().await?,
            Provocation::CopyPageableMemory => {
                let small = stream.download(&buffer.slice(..4096)?);
                bytes = stream
                    .upload_into(&mut buffer, std::mem::take(&mut bytes))
                    .await?;
                stream.upload_borrowed(&mut buffer, &bytes).await?;
                stream.download_borrowed(&buffer, &mut bytes).await?;
                small.await?;
            }
            Provocation::FillTheQueue => launch_many(rig, || stream.clone(), 10_000).await?,
            Provocation::CreateAndDropStreams => launch_many(rig, || gpu.stream(), 300).await?,
        }
        long_kernel.await?;
        Result::Ok(())
    };
    let provoker = async {
        let timed = longest_poll(provoker).await;
        is_over.store(true, Relaxed);
        timed
    };
    let bystander = longest_poll(async {
        let stream = gpu.stream();
        while !is_over.load(Relaxed) {
            rig.launch(&stream).detach()?;
            tokio::time::sleep(Duration::from_micros(200)).await;
        }
        Ok(stream.synchronize().await?)
    });
    let (provoker, bystander) = tokio::join!(provoker, bystander);
    gpu.synchronize().await?;
    Ok(provoker?.max(bystander?))
}

async fn load(rig: &Rig, gpu: &Device) -> Result<Module> {
    // SAFETY: the image is our own source, compiled.
    Ok(unsafe { gpu.load(rig.image.clone()) }.await?)
}

async fn launch_many(rig: &Rig, stream: impl Fn() -> Stream, launches: usize) -> Result<()> {
    for _ in 0..launches {
        rig.launch(&stream()).detach()?;
        yield_now().await;
    }
    Ok(())
}

pub async fn longest_poll(work: impl Future<Output = Result<()>>) -> Result<Duration> {
    let mut work = pin!(work);
    let mut longest = Duration::ZERO;
    let timed = poll_fn(|cx| {
        let start = Instant::now();
        let poll = work.as_mut().poll(cx);
        longest = longest.max(start.elapsed());
        poll
    });
    timed.await?;
    Ok(longest)
}
