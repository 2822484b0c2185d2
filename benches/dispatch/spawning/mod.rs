//! Tasks that kernels spawn, against CUDA's dynamic parallelism in the same shapes.

mod nvcc;

use std::time::Instant;

use async_hip::{Atomic, Backend, Parent, Shape};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use crate::Result;
use crate::raw::NestingKernel;
use crate::report::{Row, Samples};
use crate::rig::{BLOCK, Rig};

const N: u32 = 65_536;
const ROUNDS: usize = 11;
const WARM_UP: usize = 2;
/// The recursion has 64 threads, then 64 tasks of 64, then 4,096 tasks of 16.
const RECURSIVE_SUBTASKS: u32 = BLOCK + BLOCK * BLOCK + N;
/// Room for every launch of the largest case at once, and some to spare.
const PENDING_LAUNCHES: u32 = RECURSIVE_SUBTASKS + BLOCK + BLOCK * BLOCK + 1024;

struct Case {
    name: &'static str,
    kernel: &'static str,
    baseline: fn(Baseline) -> NestingKernel,
    /// Ways to divide the parent's threads: blocks, and threads of each. Each contender is
    /// credited with its best.
    shapes: &'static [(u32, u32)],
    argument: u32,
    subtasks: u32,
}

pub async fn flat(rig: &Rig) -> Result<Vec<Row>> {
    let case = Case {
        name: "spawn_flat",
        kernel: "flat",
        baseline: |kernels| kernels.flat,
        shapes: &[(N, BLOCK)],
        argument: BLOCK,
        subtasks: N,
    };
    case.measure(rig).await
}

pub async fn looping(rig: &Rig) -> Result<Vec<Row>> {
    let case = Case {
        name: "spawn_loop",
        kernel: "loop",
        baseline: |kernels| kernels.looping,
        // The threads of one warp may have to take turns at launching.
        shapes: &[(1, BLOCK), (BLOCK, 1)],
        argument: N / BLOCK,
        subtasks: N,
    };
    case.measure(rig).await
}

pub async fn recursive(rig: &Rig) -> Result<Vec<Row>> {
    let case = Case {
        name: "spawn_recursive",
        kernel: "recursive",
        baseline: |kernels| kernels.recursive,
        shapes: &[(1, BLOCK)],
        argument: N / BLOCK,
        subtasks: RECURSIVE_SUBTASKS,
    };
    case.measure(rig).await
}

impl Case {
    async fn measure(&self, rig: &Rig) -> Result<Vec<Row>> {
        static BASELINE: OnceCell<Option<Baseline>> = OnceCell::const_new();
        let baseline = BASELINE.get_or_try_init(|| Baseline::load(rig)).await?;
        let baseline = baseline.map(self.baseline);
        let module = rig.gpu.compile(include_str!("ours.hip")).await?;
        // SAFETY: all that it spawns only adds to the slice's first element, if there is one.
        let parent = unsafe { module.parent(self.kernel)? };

        let mut rows = Vec::new();
        for &shape in self.shapes {
            rows.push(self.alternate(rig, &parent, baseline, shape).await?);
        }
        let best = rows.into_iter().reduce(|best, row| Row {
            ours: best.ours.max(row.ours),
            baseline: best.baseline.zip(row.baseline).map(|(a, b)| a.max(b)),
            ..best
        });
        Ok(Vec::from_iter(best))
    }

    async fn alternate(
        &self,
        rig: &Rig,
        parent: &Parent<(Atomic<[u64]>, u32)>,
        baseline: Option<NestingKernel>,
        (grid, block): (u32, u32),
    ) -> Result<Row> {
        let rate = |start: Instant| f64::from(self.subtasks) / start.elapsed().as_secs_f64() / 1e3;
        let subtasks = u64::from(self.subtasks);
        let expected = [subtasks, baseline.map_or(0, |_| subtasks)];
        let mut samples = Samples::default();
        for round in 1..=WARM_UP + ROUNDS {
            let before = rig.totals().await?;

            let (shape, start) = (Shape::new(grid, block), Instant::now());
            (rig.stream)
                .launch_parent(parent, shape, (&rig.total, self.argument))
                .await?;
            samples.ours.push(rate(start));

            if let Some(kernel) = baseline {
                let raw = rig.raw.enter();
                let start = Instant::now();
                raw.launch_nesting(kernel, (grid, block), self.argument);
                raw.synchronize();
                samples.baseline.push(rate(start));
            }

            let after = rig.totals().await?;
            let ran = [after[0] - before[0], after[1] - before[1]];
            if ran != expected {
                return Err(
                    format!("{}: {ran:?} subtasks ran, not {expected:?}", self.name).into(),
                );
            }
            if round == WARM_UP {
                samples.discard();
            }
        }
        Ok(samples.medians(self.name, "k/s"))
    }
}

#[derive(Clone, Copy)]
struct Baseline {
    flat: NestingKernel,
    looping: NestingKernel,
    recursive: NestingKernel,
}

impl Baseline {
    /// Says why, if there is none.
    async fn load(rig: &Rig) -> Result<Option<Self>> {
        let absent = |reason| {
            eprintln!("dispatch: the spawn cases have no baseline, since {reason}");
            Ok(None)
        };
        if rig.gpu.id().backend() != Backend::Cuda {
            return absent("only CUDA can launch from a kernel");
        }
        let architecture = rig.gpu.info().architecture.clone();
        let build = move || nvcc::linked_cubin(include_str!("baseline.cu"), &architecture);
        let Some(cubin) = spawn_blocking(build).await?? else {
            return absent("nvcc is not on the PATH");
        };
        let names = [c"flat", c"loop", c"recursive"];
        let [flat, looping, recursive] =
            (rig.raw.enter()).load_nesting(&cubin, names, PENDING_LAUNCHES as usize)?;
        Ok(Some(Self {
            flat,
            looping,
            recursive,
        }))
    }
}
