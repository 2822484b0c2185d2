//! A graph of short kernels, each of which needs its three neighbours in the row before.

use std::ops::Range;
use std::time::Instant;

use async_hip::{Buffer, Shape};

use crate::Result;
use crate::raw::{Entered, RawEvent, RawMemory, RawStream};
use crate::report::{Row, Samples};
use crate::rig::{BLOCK, Rig};

const WIDTH: usize = 8;
const DEPTH: usize = 1000;
const MICROSECONDS: u32 = 20;
const ROUNDS: usize = 12;

fn neighbours(column: usize) -> Range<usize> {
    column.saturating_sub(1)..WIDTH.min(column + 2)
}

fn rate(start: Instant) -> f64 {
    (WIDTH * DEPTH) as f64 / start.elapsed().as_secs_f64() / 1e3
}

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let zeros = || rig.stream.zeros::<u32>(WIDTH);
    let mut rows = [zeros().await?, zeros().await?];
    let by_hand = ByHand::new(&rig.raw.enter());
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        in_a_scope(rig, &mut rows).await?;
        samples.ours.push(rate(start));

        let raw = rig.raw.enter();
        let best = by_hand.on_one_stream(&raw).max(by_hand.on_eight(&raw));
        samples.baseline.push(best);
        if round == 0 {
            samples.discard();
        }
    }
    let ours = rig.stream.download(&rows[0]).await?;
    let mut theirs = [0_u32; WIDTH];
    (rig.raw.enter()).download(by_hand.rows[0], bytemuck::cast_slice_mut(&mut theirs));
    let depth = u32::try_from(ROUNDS * DEPTH)?;
    if ours != [depth; WIDTH] || theirs != [2 * depth; WIDTH] {
        return Err(format!("the stencils reached {ours:?} and {theirs:?}").into());
    }
    Ok(vec![samples.medians("dependent_launches", "k/s")])
}

async fn in_a_scope(rig: &Rig, [from, into]: &mut [Buffer<u32>; 2]) -> async_hip::Result<()> {
    let stencil = rig.gpu.scope(async |s| {
        for _ in 0..DEPTH {
            for column in 0..WIDTH {
                let inputs = from.slice(neighbours(column))?;
                let mut output = into.slice_mut(column..=column)?;
                let arguments = (&*inputs, &mut *output, MICROSECONDS);
                s.launch(&rig.cell, Shape::new(1, BLOCK), arguments);
            }
            std::mem::swap(from, into);
        }
        Ok(())
    });
    stencil.await
}

struct ByHand {
    rows: [RawMemory; 2],
    streams: [RawStream; WIDTH],
    events: [[RawEvent; WIDTH]; 2],
}

impl ByHand {
    fn new(raw: &Entered<'_>) -> Self {
        let zeros = [0; WIDTH * size_of::<u32>()];
        let rows = [(); 2].map(|()| raw.allocate(zeros.len()));
        raw.upload(rows[0], &zeros);
        Self {
            rows,
            streams: [(); WIDTH].map(|()| raw.create_stream()),
            events: [(); 2].map(|()| [(); WIDTH].map(|()| raw.create_event())),
        }
    }

    fn launch(&self, raw: &Entered<'_>, stream: RawStream, row: usize, column: usize) {
        let (from, into) = (self.rows[row % 2], self.rows[(row + 1) % 2]);
        raw.launch_cell(
            stream,
            (from, neighbours(column)),
            (into, column),
            MICROSECONDS,
        );
    }

    fn on_one_stream(&self, raw: &Entered<'_>) -> f64 {
        let start = Instant::now();
        for row in 0..DEPTH {
            (0..WIDTH).for_each(|column| self.launch(raw, self.streams[0], row, column));
        }
        raw.synchronize_stream(self.streams[0]);
        rate(start)
    }

    /// A stream for each column, which waits only for the two beside it.
    fn on_eight(&self, raw: &Entered<'_>) -> f64 {
        let start = Instant::now();
        for row in 0..DEPTH {
            for (column, &stream) in self.streams.iter().enumerate() {
                for other in neighbours(column).filter(|&other| row > 0 && other != column) {
                    raw.wait(stream, self.events[(row + 1) % 2][other]);
                }
                self.launch(raw, stream, row, column);
                raw.record(self.events[row % 2][column], stream);
            }
        }
        self.streams.iter().for_each(|&s| raw.synchronize_stream(s));
        rate(start)
    }
}
