//! A graph of short kernels, each of which needs its three neighbours in the row before.

use std::ops::Range;
use std::time::Instant;

use async_hip::{Buffer, Shape};

use crate::Result;
use crate::raw::{Entered, RawEvent, RawMemory, RawStream};
use crate::report::{Row, Samples};
use crate::rig::Rig;
use crate::sequence::{BLOCK, Launch};

const WIDTH: usize = 8;
const DEPTH: usize = 1000;
const MICROSECONDS: u32 = 20;
const ROUNDS: usize = 6;

fn neighbours(column: usize) -> Range<usize> {
    column.saturating_sub(1)..WIDTH.min(column + 2)
}

fn rate(start: Instant) -> f64 {
    (WIDTH * DEPTH) as f64 / start.elapsed().as_secs_f64() / 1e3
}

/// Rows are counted through all rounds, so that no round repeats another's arguments.
fn rows_of(round: usize) -> Range<usize> {
    round * DEPTH..(round + 1) * DEPTH
}

fn cell(row: usize, column: usize) -> Launch {
    Launch::nth((row * WIDTH + column) as u32)
}

/// The last row after so many rounds.
fn expected(rounds: usize) -> [u32; WIDTH] {
    (0..rounds * DEPTH).fold([0; WIDTH], |above, row| {
        std::array::from_fn(|column| {
            let least = above[neighbours(column)].iter().min();
            cell(row, column).cell_output(*least.expect("it has neighbours"))
        })
    })
}

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let zeros = || rig.stream.zeros::<u32>(WIDTH);
    let mut rows = [zeros().await?, zeros().await?];
    let by_hand = ByHand::new(&rig.raw.enter());
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        in_a_scope(rig, &mut rows, round).await?;
        samples.ours.push(rate(start));
        samples
            .baseline
            .push(by_hand.on_eight(&rig.raw.enter(), round));
        if round == 0 {
            samples.discard();
        }
    }
    // One stream runs the kernels one after another, which takes long and hardly varies.
    let on_one = by_hand.on_one_stream(&rig.raw.enter(), ROUNDS);
    (samples.baseline.iter_mut()).for_each(|rate| *rate = rate.max(on_one));

    let ours = rig.stream.download(&rows[0]).await?;
    let theirs = rig.raw.enter().download_new::<u32>(by_hand.rows[0]);
    if ours != expected(ROUNDS) || theirs != expected(ROUNDS + 1) {
        return Err(format!("the stencils reached {ours:?} and {theirs:?}").into());
    }
    Ok(vec![samples.medians("dependent_launches", "k/s")])
}

async fn in_a_scope(
    rig: &Rig,
    [from, into]: &mut [Buffer<u32>; 2],
    round: usize,
) -> async_hip::Result<()> {
    let stencil = rig.gpu.scope(async |s| {
        for row in rows_of(round) {
            for column in 0..WIDTH {
                let Launch { kernel, amount, .. } = cell(row, column);
                let inputs = from.slice(neighbours(column))?;
                let mut output = into.slice_mut(column..=column)?;
                let arguments = (&*inputs, &mut *output, amount, MICROSECONDS);
                s.launch(&rig.cell[kernel], Shape::new(1, BLOCK), arguments);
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
        Self {
            rows: [(); 2].map(|()| raw.upload_new(&[0; WIDTH * size_of::<u32>()])),
            streams: [(); WIDTH].map(|()| raw.create_stream()),
            events: [(); 2].map(|()| [(); WIDTH].map(|()| raw.create_event())),
        }
    }

    fn launch(&self, raw: &Entered<'_>, stream: RawStream, row: usize, column: usize) {
        let (from, into) = (self.rows[row % 2], self.rows[(row + 1) % 2]);
        raw.launch_cell(
            stream,
            cell(row, column),
            (from, neighbours(column)),
            (into, column),
            MICROSECONDS,
        );
    }

    fn on_one_stream(&self, raw: &Entered<'_>, round: usize) -> f64 {
        let start = Instant::now();
        for row in rows_of(round) {
            (0..WIDTH).for_each(|column| self.launch(raw, self.streams[0], row, column));
        }
        raw.synchronize_stream(self.streams[0]);
        rate(start)
    }

    /// A stream for each column, which waits only for the two beside it.
    fn on_eight(&self, raw: &Entered<'_>, round: usize) -> f64 {
        let start = Instant::now();
        for row in rows_of(round) {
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
