//! One kernel of a loaded module, and the checks that every launch of it passes.

use std::sync::Arc;

use super::block::BlockChoice;
use super::launch_mark::{LaunchMark, TaskLaunch};
use super::types::CppType;
use super::{Dim3, LaunchShape, Shape, mangling, names};
use crate::backend::{Geometry, KernelSymbol, Limits, RawFunction};
use crate::compile::Parameter;
use crate::error::{Error, Result};
use crate::memory::Region;
use crate::runtime::{ArgumentBytes, Engine, KernelCode, Mode, Request};

/// The variables that a launch uses, as few ranges.
pub(super) type Accesses = Arc<[(Region, Mode)]>;

pub(crate) struct Function {
    pub name: String,
    pub code: Arc<KernelCode>,
    symbol: KernelSymbol,
    /// The device's, lowered to the kernel's own.
    limits: Limits,
    block: BlockChoice,
    /// One for each parameter, opaque where the symbol does not tell.
    pub(super) types: Box<[CppType]>,
    pub argument_bytes: usize,
    /// The module's memory, which keeps it loaded.
    module: Region,
    globals: Accesses,
    /// Present if its code asks whether it runs tasks.
    mark: Option<LaunchMark>,
}

impl Function {
    pub(super) fn new(
        name: String,
        symbol: KernelSymbol,
        module: Region,
        globals: Accesses,
        has_task_code: bool,
    ) -> Self {
        let mark = LaunchMark::of(&symbol, module.engine().info()).filter(|_| has_task_code);
        let mut limits = module.engine().info().limits;
        limits.max_threads_per_block = limits
            .max_threads_per_block
            .min(symbol.max_threads_per_block);
        let ends = symbol.parameters.iter().map(|p| p.offset + p.size);
        let count = symbol.parameters.len();
        let types = mangling::parameter_types(&symbol.symbol).filter(|types| types.len() == count);
        Self {
            limits,
            block: BlockChoice::new(&symbol, module.engine().info()),
            types: types.unwrap_or_else(|| vec![CppType::OPAQUE; count]).into(),
            argument_bytes: ends.max().unwrap_or(0),
            code: KernelCode::new(name.clone(), symbol.function, module.hold()),
            name,
            symbol,
            module,
            globals,
            mark,
        }
    }

    pub(crate) fn raw(&self) -> RawFunction {
        self.symbol.function
    }

    pub(crate) fn symbol(&self) -> &str {
        &self.symbol.symbol
    }

    /// Whether its first parameter is an `async_hip::Spawner`, if its symbol tells.
    pub(crate) fn takes_spawner(&self) -> Option<bool> {
        let parameters = names::parameter_list(self.symbol())?;
        let rest = parameters.strip_prefix("(async_hip::Spawner");
        Some(rest.is_some_and(|rest| rest.starts_with([',', ')'])))
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        self.module.engine()
    }

    #[inline]
    pub(crate) fn parameters(&self) -> &[Parameter] {
        &self.symbol.parameters
    }

    #[inline]
    pub(super) fn max_threads_per_block(&self) -> usize {
        self.limits.max_threads_per_block as usize
    }

    #[inline]
    pub(super) fn max_shared_bytes(&self) -> usize {
        let limit = self.symbol.max_dynamic_shared_bytes;
        self.mark.map_or(limit, |mark| mark.most_for_kernel(limit)) as usize
    }

    /// A checked shape as the driver takes it for this kernel, unless it has no blocks.
    #[inline]
    pub(crate) fn geometry(&self, shape: &Shape) -> Option<Geometry> {
        let mut geometry = shape.geometry()?;
        if let Some(mark) = self.mark {
            geometry.shared_bytes = mark.for_kernel(geometry.shared_bytes);
        }
        Some(geometry)
    }

    /// The dynamic shared memory that this entry of a task is launched with.
    #[inline]
    pub(crate) fn shared_bytes_for(&self, launch: TaskLaunch) -> u32 {
        self.mark.map_or(0, |mark| mark.for_tasks(launch))
    }

    #[inline(always)]
    pub(super) fn zeroed_arguments(&self) -> ArgumentBytes {
        if self.argument_bytes <= ArgumentBytes::new().inline_size() {
            ArgumentBytes::from_buf_and_len([0; _], self.argument_bytes)
        } else {
            ArgumentBytes::from_vec(vec![0; self.argument_bytes])
        }
    }

    #[inline]
    pub(crate) fn declare_globals<'a>(&'a self, request: &mut Request<'a>) {
        for (region, mode) in self.globals() {
            request.implicit(region.access(mode));
        }
    }

    /// The module's variables that it reaches, and what a launch counts as doing with them.
    #[inline]
    pub(crate) fn globals(&self) -> impl Iterator<Item = (&Region, Mode)> + Clone {
        self.globals.iter().map(|(region, mode)| (region, *mode))
    }

    /// Checks a launch's shape against every limit, and against the block that a binding fixes.
    #[inline(always)]
    pub(crate) fn check_shape(
        &self,
        shape: impl LaunchShape,
        fixed_block: Option<Dim3>,
    ) -> Result<Shape> {
        let block_for = |count| fixed_block.unwrap_or_else(|| self.block.for_count(count).into());
        let shape = (shape.resolve(block_for)).map_err(|reason| self.shape_error(reason))?;
        if !self.is_plain(&shape) || fixed_block.is_some_and(|fixed| fixed != shape.block()) {
            (self.check_each_limit(&shape, fixed_block))
                .map_err(|reason| self.shape_error(reason))?;
        }
        Ok(shape)
    }

    #[cold]
    fn shape_error(&self, reason: String) -> Error {
        let kernel = self.name.clone();
        Error::LaunchShape { kernel, reason }
    }

    /// Whether it is a flat grid of rows of threads, as most are, and within every limit.
    #[inline(always)]
    fn is_plain(&self, shape: &Shape) -> bool {
        let (limits, grid, block) = (&self.limits, shape.grid(), shape.block());
        let widest = limits.max_threads_per_block.min(limits.max_block[0]);
        (grid.z, block.y, block.z) == (1, 1, 1)
            && (1..=widest as usize).contains(&block.x)
            && grid.x <= limits.max_grid[0] as usize
            && grid.y <= limits.max_grid[1] as usize
            && (grid.x * block.x).max(grid.y) as u64 <= limits.max_threads_per_dimension
            && shape.shared_bytes() <= self.max_shared_bytes()
    }

    fn check_each_limit(&self, shape: &Shape, fixed_block: Option<Dim3>) -> Result<(), String> {
        let (limits, grid, block) = (&self.limits, shape.grid(), shape.block());
        if let Some(fixed) = fixed_block.filter(|&fixed| fixed != block) {
            return Err(format!("it is bound to blocks of {fixed}, not {block}"));
        }
        let most_threads = self.max_threads_per_block();
        if !(1..=most_threads).contains(&block.volume()) {
            return Err(format!(
                "a block of {block} must have 1 to {most_threads} threads"
            ));
        }
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let (blocks, threads) = (grid.to_array()[axis], block.to_array()[axis]);
            let (blocks, threads) = (blocks as u64, threads as u64);
            for (count, what, limit) in [
                (threads, "threads in a block", limits.max_block[axis].into()),
                (blocks, "blocks", limits.max_grid[axis].into()),
                (
                    blocks.saturating_mul(threads),
                    "threads",
                    limits.max_threads_per_dimension,
                ),
            ] {
                if count > limit {
                    return Err(format!(
                        "{count} {what} along {name} exceed the limit of {limit}"
                    ));
                }
            }
        }
        let (shared, limit) = (shape.shared_bytes(), self.max_shared_bytes());
        if shared > limit {
            return Err(format!(
                "{shared} bytes of dynamic shared memory exceed the limit of {limit}"
            ));
        }
        Ok(())
    }
}
