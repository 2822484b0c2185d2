//! How long a bystander is held up while hundreds of streams are made and used beside a long kernel.
//!
//! Only a process's first streams can make the driver wait, so there is one round.

use std::time::{Duration, Instant};

use async_hip::{Op, Priority};
use futures::future::try_join_all;

use crate::Result;
use crate::report::Row;
use crate::rig::Rig;

const KERNEL: Duration = Duration::from_millis(600);
const CROWDS: [(Priority, usize); 2] = [(Priority::Normal, 300), (Priority::High, 40)];

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    // It keeps its driver stream, as another may share its hardware queue with the long kernel.
    let bystander = rig.gpu.stream();
    bystander.raw_stream().await?;
    let long_kernel = rig.launch_busy(&rig.stream, KERNEL.as_micros() as u32);
    tokio::time::sleep(Duration::from_millis(2)).await;

    let priorities = CROWDS.into_iter().flat_map(|(p, count)| vec![p; count]);
    let streams = Vec::from_iter(priorities.map(|p| rig.gpu.stream_with_priority(p)));
    let launch = |stream| rig.launch(stream);
    let launches: Vec<Op<()>> = streams.iter().map(launch).collect();

    let mut longest = Duration::ZERO;
    while !long_kernel.is_finished() {
        let start = Instant::now();
        launch(&bystander).await?;
        longest = longest.max(start.elapsed());
    }
    long_kernel.await?;
    try_join_all(launches).await?;
    Ok(vec![Row {
        case: "new_streams",
        unit: "ms",
        ours: longest.as_secs_f64() * 1e3,
        baseline: Some(KERNEL.as_secs_f64() * 1e3),
    }])
}
