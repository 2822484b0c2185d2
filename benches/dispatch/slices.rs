//! What a call costs its caller on a table whose rows have been used one by one, against the same
//! call on a table of one piece. Every timed call joins a backlog, so none enters the driver.

use std::time::Instant;

use async_hip::{Buffer, DeviceSlice, Shape, Stream};

use crate::Result;
use crate::report::{Row, median};
use crate::rig::{Gate, Rig};
use crate::sequence::Launch;

const ROWS: usize = 100_000;
const ROW_READS: usize = 40_000;
const CALLS: u32 = 21;
const FILL: u32 = 7;

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let row = |case, baseline, ours| Row {
        case,
        unit: "us",
        ours,
        baseline: Some(baseline),
    };
    let (gated, free) = (rig.gpu.stream(), rig.gpu.stream());
    let mut table = free.zeros::<u32>(ROWS).await?;
    let mut output = free.zeros::<u32>(1).await?;

    let gate = Gate::shut(&gated)?;
    let before = median_read(rig, &gated, &table, &mut output)?;
    for mut row in table.chunks_mut(1)? {
        gated.fill(&mut row, FILL).detach()?;
    }
    let after = median_read(rig, &gated, &table, &mut output)?;
    drop(gate);
    check(&gated, &output, CALLS - 1).await?;
    let whole = row("slices_whole", before, after);

    let gate = Gate::shut(&gated)?;
    read(rig, &gated, &table, &mut output, 0)?;
    let before = median_read(rig, &gated, &table.slice(..1)?, &mut output)?;
    let mut other_output = free.zeros::<u32>(1).await?;
    for index in 0..ROW_READS {
        let input = table.slice(index..=index)?;
        read(rig, &free, &input, &mut other_output, index as u32)?;
    }
    free.synchronize().await?;
    let after = median_read(rig, &gated, &table.slice(..1)?, &mut output)?;
    drop(gate);
    check(&gated, &output, CALLS - 1).await?;
    check(&free, &other_output, ROW_READS as u32 - 1).await?;
    Ok(vec![whole, row("slices_row", before, after)])
}

/// `number` is that of the last read.
async fn check(stream: &Stream, output: &Buffer<u32>, number: u32) -> Result<()> {
    if stream.download(output).await? != [Launch::nth(number).cell_output(FILL)] {
        return Err("a read of the table did not see the fills of its rows".into());
    }
    Ok(())
}

fn read(
    rig: &Rig,
    stream: &Stream,
    input: &DeviceSlice<u32>,
    output: &mut Buffer<u32>,
    number: u32,
) -> Result<()> {
    let Launch { kernel, amount, .. } = Launch::nth(number);
    let launch = stream.launch(
        &rig.cell[kernel],
        Shape::new(1, 1),
        (input, output, amount, 0),
    );
    Ok(launch.detach()?)
}

/// In microseconds.
fn median_read(
    rig: &Rig,
    stream: &Stream,
    input: &DeviceSlice<u32>,
    output: &mut Buffer<u32>,
) -> Result<f64> {
    let mut times = Vec::new();
    for number in 0..CALLS {
        let start = Instant::now();
        read(rig, stream, input, output, number)?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    Ok(median(&times))
}
