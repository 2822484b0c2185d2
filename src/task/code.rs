//! One task of a loaded module: its kernels and its limits.

use std::iter::once;
use std::sync::Arc;

use super::record;
use crate::error::{Error, Result};
use crate::kernel::{Dim3, Function, LaunchShape, Module, Shape, TaskEntry, TaskLaunch};

pub(crate) struct TaskCode {
    probe: Arc<Function>,
    pub(super) spread: Arc<Function>,
    /// Absent if the compiler has found that each task in order needs a launch of its own.
    pub(super) chain: Option<Arc<Function>>,
    /// The most threads in one of its blocks.
    pub(super) block: u32,
    /// The most blocks in one launch.
    pub(super) most_blocks: u32,
    most_threads: u32,
    /// The size of a record.
    pub(super) units: usize,
}

impl TaskCode {
    pub(super) fn find(module: &Module, name: &str) -> Result<Self> {
        let part = |part, name: &str| {
            let found = module.task_entries().find(part, name).cloned();
            found.map_err(|known| Error::UnknownTask {
                name: name.to_owned(),
                known,
                is_kernel: module.untyped_kernel(name).is_ok(),
            })
        };
        let probe = part(TaskEntry::Probe, name)?;
        let spread = part(TaskEntry::Spread, &probe.name)?;
        let chain = module
            .task_entries()
            .all(TaskEntry::Chain)
            .find(|chain| chain.name == probe.name)
            .cloned();
        let layout = table_arguments(spread.symbol());
        let Some((block, _)) = layout.filter(|&(_, bytes)| bytes == probe.argument_bytes) else {
            let reason = "its parameters do not lie in a record as they do in a launch";
            return Err(probe.signature_error(reason.into()));
        };
        let limits = probe.engine().info().limits;
        // The largest count is left out: a spawner writes it for any that is larger.
        let threads = (limits.max_threads_per_dimension).min((u32::MAX - 1).into()) as u32;
        let most_blocks = limits.max_grid[0].min(threads / block);
        let code = Self {
            units: record::units_for(probe.argument_bytes),
            most_threads: most_blocks * block,
            most_blocks,
            block,
            probe,
            spread,
            chain,
        };
        for (entry, launch) in code.entries() {
            let shared_bytes = entry.shared_bytes_for(launch) as usize;
            entry.check_shape(Shape::new(1, block).with_shared_bytes(shared_bytes), None)?;
        }
        Ok(code)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&Function, TaskLaunch)> {
        let chain = self
            .chain
            .as_deref()
            .map(|chain| (chain, TaskLaunch::Chain));
        once((&*self.spread, TaskLaunch::Spread)).chain(chain)
    }

    /// Whether neighbours in order that each have that many threads can share a launch.
    #[inline]
    pub(super) fn can_chain(&self, threads: u32) -> bool {
        self.chain.is_some() && threads <= self.block
    }

    /// A kernel with the task's name, parameters and module, which is never launched.
    #[inline]
    pub(crate) fn function(&self) -> &Arc<Function> {
        &self.probe
    }

    #[inline]
    pub(crate) fn blocks(&self, threads: u32) -> u32 {
        if threads <= self.block {
            threads.min(1)
        } else {
            threads.div_ceil(self.block)
        }
    }

    /// Whether the next launch of a table may be a stalling call. Once false, it stays false.
    #[inline]
    pub(crate) fn may_stall(&self) -> bool {
        self.probe.code.may_stall()
    }

    #[inline]
    pub(super) fn check_threads(&self, threads: usize) -> Result<u32> {
        if threads <= self.most_threads as usize {
            Ok(threads as u32)
        } else {
            Err(self.too_many(threads))
        }
    }

    #[cold]
    fn too_many(&self, threads: usize) -> Error {
        let limit = self.most_threads;
        Error::LaunchShape {
            kernel: self.probe.name.clone(),
            reason: format!("{threads} threads exceed a task's limit of {limit}"),
        }
    }

    /// The threads of a launch by count, or by the shape that some count would give.
    pub(super) fn threads_of(&self, shape: impl LaunchShape, fixed: Option<Dim3>) -> Result<u32> {
        let refuse = |reason| Error::LaunchShape {
            kernel: self.probe.name.clone(),
            reason,
        };
        let own = |count: usize| Dim3::from(count.clamp(1, self.block as usize));
        let shape = shape.resolve(|count| fixed.unwrap_or_else(|| own(count)));
        let shape = shape.map_err(refuse)?;
        let (grid, block) = (shape.grid(), shape.block());
        if let Some(fixed) = fixed.filter(|&fixed| fixed != block) {
            return Err(refuse(format!(
                "it is bound to blocks of {fixed}, not {block}"
            )));
        }
        if shape.geometry().is_none() {
            return Ok(0);
        }
        let threads = self.check_threads(grid.x.saturating_mul(block.x))?;
        if shape != self.shape(threads) {
            return Err(refuse(format!(
                "a task is one row of blocks of {}, or one smaller block, with no dynamic shared \
                 memory",
                self.block
            )));
        }
        Ok(threads)
    }

    /// The grid and the block that the task's body sees.
    pub(super) fn shape(&self, threads: u32) -> Shape {
        Shape::new(self.blocks(threads), threads.clamp(1, self.block))
    }
}

/// The block and the bytes of arguments, from an entry's parameter `Table<block, bytes>`.
fn table_arguments(symbol: &str) -> Option<(u32, usize)> {
    let (block, rest) = symbol.rsplit_once("5TableILj")?.1.split_once("ELj")?;
    Some((block.parse().ok()?, rest.split_once('E')?.0.parse().ok()?))
}
