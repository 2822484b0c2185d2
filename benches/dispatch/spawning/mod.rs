//! Tasks that kernels spawn, against CUDA's dynamic parallelism in the same shapes.

mod nvcc;

use std::time::Instant;

use async_hip::{Atomic, Backend, Device, Module, Parent, Shape};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use crate::Result;
use crate::raw::NestingKernel;
use crate::report::{Row, Samples};
use crate::rig::Rig;
use crate::sequence::BLOCK;

const N: u32 = 65_536;
const ROUNDS: usize = 5;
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
        let module = &programs(&rig.gpu).await?.ours;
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
        let total = rig.stream.zeros::<u64>(1).await?;
        let raw_total = rig.raw.enter().upload_new(&[0; size_of::<u64>()]);
        let mut samples = Samples::default();
        for round in 1..=WARM_UP + ROUNDS {
            let (shape, start) = (Shape::new(grid, block), Instant::now());
            (rig.stream)
                .launch_parent(parent, shape, (&total, self.argument))
                .await?;
            samples.ours.push(rate(start));

            if let Some(kernel) = baseline {
                let raw = rig.raw.enter();
                let start = Instant::now();
                raw.launch_nesting(kernel, (grid, block), raw_total, self.argument);
                raw.synchronize();
                samples.baseline.push(rate(start));
            }

            let ours = rig.stream.download(&total).await?[0];
            let ran = [ours, rig.raw.enter().download_new(raw_total)[0]];
            let so_far = subtasks * round as u64;
            let expected = [so_far, baseline.map_or(0, |_| so_far)];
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

pub struct Programs {
    ours: Module,
    /// The cubin, or why there is none.
    baseline: std::result::Result<Vec<u8>, &'static str>,
}

/// The first call builds them.
pub async fn programs(gpu: &Device) -> Result<&'static Programs> {
    static PROGRAMS: OnceCell<Programs> = OnceCell::const_new();
    let build = || async {
        let (ours, baseline) = tokio::join!(gpu.compile(include_str!("ours.hip")), cubin(gpu));
        Ok(Programs {
            ours: ours?,
            baseline: baseline?,
        })
    };
    PROGRAMS.get_or_try_init(build).await
}

async fn cubin(gpu: &Device) -> Result<std::result::Result<Vec<u8>, &'static str>> {
    if gpu.id().backend() != Backend::Cuda {
        return Ok(Err("only CUDA can launch from a kernel"));
    }
    let architecture = gpu.info().architecture.clone();
    let build = move || nvcc::linked_cubin(include_str!("baseline.cu"), &architecture);
    Ok(spawn_blocking(build)
        .await??
        .ok_or("nvcc is not on the PATH"))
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
        let cubin = match &programs(&rig.gpu).await?.baseline {
            Ok(cubin) => cubin,
            Err(reason) => {
                eprintln!("dispatch: the spawn cases have no baseline, since {reason}");
                return Ok(None);
            }
        };
        let names = ["flat", "loop", "recursive"];
        let [flat, looping, recursive] =
            (rig.raw.enter()).load_nesting(cubin, names, PENDING_LAUNCHES as usize)?;
        Ok(Some(Self {
            flat,
            looping,
            recursive,
        }))
    }
}
