//! Replays of a recorded chain of small kernels.

use std::time::Instant;

use async_hip::Shape;
use futures::future::try_join_all;

use crate::Result;
use crate::report::{Row, Samples};
use crate::rig::Rig;
use crate::sequence::{BLOCK, Launch};

const NODES: u32 = 256;
const REPLAYS: u32 = 256;
const ROUNDS: u64 = 6;

pub async fn replay(rig: &Rig) -> Result<Vec<Row>> {
    let nodes = Vec::from_iter((0..NODES).map(Launch::nth));
    let mut recording = rig.gpu.record().ordered();
    for &node in &nodes {
        let (kernel, counter) = (&rig.count[node.kernel], rig.counters.of(node));
        recording.launch(kernel, Shape::new(1, BLOCK), (counter, node.amount))?;
        for sequence in [&rig.sequence, &rig.raw_sequence] {
            sequence.expect(node, ROUNDS * u64::from(REPLAYS));
        }
    }
    let graph = recording.build().await?;
    let raw_graph = {
        let raw = rig.raw.enter();
        raw.capture(|| {
            nodes
                .iter()
                .for_each(|&node| raw.launch(&rig.raw.count, node))
        })
    };

    let rate = |start: Instant| f64::from(NODES * REPLAYS) / start.elapsed().as_secs_f64() / 1e3;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        try_join_all((0..REPLAYS).map(|_| rig.stream.replay(&graph))).await?;
        samples.ours.push(rate(start));

        let raw = rig.raw.enter();
        let start = Instant::now();
        (0..REPLAYS).for_each(|_| raw.launch_graph(raw_graph));
        raw.synchronize();
        samples.baseline.push(rate(start));
        if round == 0 {
            samples.discard();
        }
    }
    Ok(vec![samples.medians("graph_replay", "k/s")])
}
