//! The longest that a poll holds its thread, while every kind of call is made at once.

mod workload;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_hip::Device;

use crate::Result;
use crate::report::Row;
use crate::rig::Rig;
use crate::stalls::longest_poll;
use workload::{Activity, LONG_KERNEL, SOURCE, Worker};

const LENGTH: Duration = Duration::from_secs(1);

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let row = |case, longest: Duration| Row {
        case,
        unit: "us",
        ours: longest.as_secs_f64() * 1e6,
        baseline: Some(LONG_KERNEL.as_secs_f64() * 1e6),
    };
    let image = Arc::from(Vec::from(rig.gpu.precompile(SOURCE).await?));
    let all = longest_poll_of(rig, &image, |_| true).await?;
    let unstalled = longest_poll_of(rig, &image, |activity| !activity.stalls_the_device()).await?;
    Ok(vec![
        row("mixed_load", all),
        row("mixed_load_unstalled", unstalled),
    ])
}

async fn longest_poll_of(
    rig: &Rig,
    image: &Arc<[u8]>,
    is_included: fn(Activity) -> bool,
) -> Result<Duration> {
    // Its pools are empty, and go with it.
    let gpu = Device::open(rig.gpu.id()).await?;
    let workers = Worker::all(&gpu, image.clone(), is_included).await?;
    let end = Instant::now() + LENGTH;
    let mut tasks = Vec::new();
    for worker in workers {
        let activity = worker.activity;
        let work = async move { Ok(worker.run(move |_| Instant::now() < end).await?) };
        tasks.push((activity, tokio::spawn(longest_poll(work))));
    }

    let mut worst = Duration::ZERO;
    for (activity, task) in tasks {
        let longest = task.await??;
        if longest > LONG_KERNEL / 25 {
            eprintln!("{activity:?} held a worker for {longest:?}");
        }
        worst = worst.max(longest);
    }
    Ok(worst)
}
