//! Requests of 96 launches on a plain stream, of which only the last is awaited.
//!
//! Each launch reads the buffer that the one before it wrote, and writes the next.

use std::time::Instant;

use async_hip::{Buffer, Shape};

use crate::Result;
use crate::launches::micros;
use crate::raw::{RawLaunch, RawMemory};
use crate::report::{Row, Samples};
use crate::rig::Rig;
use crate::sequence::{BLOCK, BUFFERS, KERNELS, Launch};

const STAGES: u32 = 96;
const GRID_SIZES: u32 = 16;
/// In each round.
const REQUESTS: u32 = 64;
const ROUNDS: u32 = 7;
/// Enough for each grid size to come up several times.
const WARM_UP_ROUNDS: u32 = 2;

/// What varies besides the arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Variation {
    None,
    GridSize,
    KernelOrder,
}

struct Request {
    blocks: u32,
    launches: Vec<Launch>,
}

pub async fn measure(rig: &Rig, case: &'static str, variation: Variation) -> Result<Vec<Row>> {
    compare(rig, case, variation, |requests| {
        let raw = rig.raw.enter();
        let time = |launches: &Vec<RawLaunch>| {
            let start = Instant::now();
            for launch in launches {
                // SAFETY: `compare` gives launches of the `stage` kernels on its own memory.
                unsafe { raw.launch_from(rig.raw.stream, &rig.raw.stage, launch) };
            }
            raw.synchronize();
            micros(start)
        };
        Ok(Vec::from_iter(requests.iter().map(time)))
    })
    .await
}

/// `baseline` runs a round's requests one after another, and returns the microseconds of each.
pub async fn compare(
    rig: &Rig,
    case: &'static str,
    variation: Variation,
    mut baseline: impl FnMut(Vec<Vec<RawLaunch>>) -> Result<Vec<f64>>,
) -> Result<Vec<Row>> {
    let (mut buffers, mut raw_buffers) = (Vec::new(), Vec::new());
    for index in 0..BUFFERS {
        let zeros = vec![0_u32; (GRID_SIZES * BLOCK) as usize + index];
        raw_buffers.push(rig.raw.enter().upload_new(bytemuck::cast_slice(&zeros)));
        buffers.push(rig.stream.upload(zeros).await?);
    }

    let mut random = fastrand::Rng::with_seed(1);
    let mut expected = 0;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let numbers = round * REQUESTS..(round + 1) * REQUESTS;
        let requests = Vec::from_iter(numbers.map(|n| Request::nth(n, variation, &mut random)));
        for request in &requests {
            let start = Instant::now();
            request.run(rig, &mut buffers).await?;
            samples.ours.push(micros(start));
        }
        let raw_requests = Vec::from_iter(requests.iter().map(|r| r.raw_launches(&raw_buffers)));
        samples.baseline.extend(baseline(raw_requests)?);
        expected = (requests.iter()).fold(expected, |input, request| request.output(input));
        if round < WARM_UP_ROUNDS {
            samples.discard();
        }
    }

    let last = Launch::nth(ROUNDS * REQUESTS * STAGES).buffer;
    let ours = rig.stream.download(&buffers[last]).await?[0];
    let theirs = rig.raw.enter().download_new::<u32>(raw_buffers[last])[0];
    if [ours, theirs] != [expected; 2] {
        return Err(format!("the pipelines gave {ours} and {theirs}, not {expected}").into());
    }
    Ok(vec![samples.medians(case, "us")])
}

/// The indices of the buffers that a launch reads and writes.
fn input_and_output(launch: Launch) -> [usize; 2] {
    [launch.buffer, (launch.buffer + 1) % BUFFERS]
}

impl Request {
    fn nth(number: u32, variation: Variation, random: &mut fastrand::Rng) -> Self {
        let mut launches =
            Vec::from_iter((number * STAGES..(number + 1) * STAGES).map(Launch::nth));
        if variation == Variation::KernelOrder {
            for launch in &mut launches {
                launch.kernel = random.usize(..KERNELS);
            }
        }
        let blocks = match variation {
            Variation::GridSize => random.u32(1..=GRID_SIZES),
            _ => 1,
        };
        Self { blocks, launches }
    }

    async fn run(&self, rig: &Rig, buffers: &mut [Buffer<u32>]) -> Result<()> {
        let mut submit = |launch: Launch| {
            let [input, output] = (buffers.get_disjoint_mut(input_and_output(launch)))
                .expect("they are two of the buffers");
            let (kernel, shape) = (&rig.stage[launch.kernel], Shape::new(self.blocks, BLOCK));
            (rig.stream).launch(kernel, shape, (&*input, output, launch.amount))
        };
        let (&last, others) = self.launches.split_last().expect("it has launches");
        for &launch in others {
            submit(launch).detach()?;
        }
        Ok(submit(last).await?)
    }

    fn raw_launches(&self, buffers: &[RawMemory]) -> Vec<RawLaunch> {
        let slice = |memory: RawMemory| [memory.address(), (memory.bytes() / 4) as u64];
        Vec::from_iter(self.launches.iter().map(|&launch| {
            let [input, output] = input_and_output(launch).map(|index| slice(buffers[index]));
            let arguments = [
                input[0],
                input[1],
                output[0],
                output[1],
                launch.amount.into(),
            ];
            RawLaunch::new(launch.kernel, Shape::new(self.blocks, BLOCK), &arguments)
        }))
    }

    /// What the stages make of a buffer's first element.
    fn output(&self, input: u32) -> u32 {
        self.launches.iter().fold(input, |value, launch| {
            let product = value.wrapping_mul(2 * launch.kernel as u32 + 3);
            product.wrapping_add(launch.amount + self.blocks)
        })
    }
}
