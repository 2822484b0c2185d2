//! One kernel of a loaded module, and the checks that every launch of it passes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use smallvec::SmallVec;

use super::{Dim3, LaunchShape, Shape};
use crate::driver::{Geometry, KernelSymbol, Limits, Parameter, ParameterKind, RawFunction};
use crate::error::{Error, Result};
use crate::memory::Region;
use crate::queue::{Engine, Mode, Request};

const USUAL_BLOCK: u32 = 256;

/// A launch's parameters, each at its offset.
pub(crate) type ArgumentBytes = SmallVec<[u8; INLINE_ARGUMENTS]>;
const INLINE_ARGUMENTS: usize = 64;

pub(crate) struct Function {
    pub name: String,
    pub has_run: AtomicBool,
    symbol: KernelSymbol,
    /// The device's, lowered to the kernel's own.
    limits: Limits,
    pub(super) argument_bytes: usize,
    /// All the module's globals. This also keeps the module loaded.
    module: Region,
    use_of_globals: Option<Mode>,
}

/// One parameter as Rust would pass it.
#[derive(Clone, Copy, Debug)]
pub struct Passed {
    pub(super) size: usize,
    pub(super) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    Pointer,
    Length,
}

impl Function {
    pub(super) fn new(
        name: String,
        symbol: KernelSymbol,
        module: Region,
        use_of_globals: Option<Mode>,
    ) -> Self {
        let mut limits = module.engine().info().limits;
        limits.max_threads_per_block = limits
            .max_threads_per_block
            .min(symbol.max_threads_per_block);
        let ends = symbol.parameters.iter().map(|p| p.offset + p.size);
        Self {
            limits,
            argument_bytes: ends.max().unwrap_or(0),
            name,
            has_run: AtomicBool::new(false),
            symbol,
            module,
            use_of_globals,
        }
    }

    pub(crate) fn raw(&self) -> RawFunction {
        self.symbol.function
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        self.module.engine()
    }

    #[inline]
    pub(super) fn parameters(&self) -> &[Parameter] {
        &self.symbol.parameters
    }

    #[inline]
    pub(super) fn max_threads_per_block(&self) -> u32 {
        self.limits.max_threads_per_block
    }

    pub(super) fn max_shared_bytes(&self) -> usize {
        self.symbol.max_dynamic_shared_bytes as usize
    }

    #[inline]
    pub(super) fn zeroed_arguments(&self) -> ArgumentBytes {
        if self.argument_bytes <= INLINE_ARGUMENTS {
            ArgumentBytes::from_buf_and_len([0; INLINE_ARGUMENTS], self.argument_bytes)
        } else {
            ArgumentBytes::from_vec(vec![0; self.argument_bytes])
        }
    }

    #[inline]
    pub(crate) fn declare_globals<'a>(&'a self, request: &mut Request<'a>) {
        if let Some(mode) = self.use_of_globals {
            request.implicit(self.module.access(mode));
        }
    }

    pub(super) fn check_parameters(&self, passed: &[Passed]) -> Result<()> {
        let parameters = self.parameters();
        if passed.len() != parameters.len() {
            let has_slices = passed.iter().any(|passed| passed.role == Role::Length);
            return Err(self.signature_error(format!(
                "the kernel has {} parameters, but is given {}{}",
                parameters.len(),
                passed.len(),
                if has_slices {
                    " (a slice is two: a pointer and a `size_t` length)"
                } else {
                    ""
                },
            )));
        }
        for (number, (parameter, passed)) in (1..).zip(parameters.iter().zip(passed)) {
            let given = match passed.role {
                Role::Value => "a value",
                Role::Pointer => "a pointer",
                Role::Length => "a slice's `size_t` length",
            };
            let has = match (parameter.kind, passed.role) {
                _ if parameter.size != passed.size => format!("has {} bytes", parameter.size),
                (ParameterKind::Value, Role::Pointer) => "is not a pointer".to_owned(),
                (ParameterKind::Pointer, Role::Length) => "is a pointer".to_owned(),
                _ => continue,
            };
            return Err(self.signature_error(format!(
                "parameter {number} {has}, but is given {given} of {} bytes",
                passed.size
            )));
        }
        Ok(())
    }

    pub(super) fn signature_error(&self, reason: String) -> Error {
        let name = self.name.clone();
        Error::Signature { name, reason }
    }

    /// Checks a launch's shape against every limit, and against the block that a binding fixes.
    pub(super) fn check_shape(
        &self,
        shape: impl LaunchShape,
        fixed_block: Option<Dim3>,
    ) -> Result<Shape> {
        let usual = || USUAL_BLOCK.min(self.max_threads_per_block()).into();
        let checked = shape.resolve(fixed_block.unwrap_or_else(usual));
        let checked = checked.and_then(|shape| match fixed_block {
            Some(fixed) if fixed != shape.block() => Err(format!(
                "it is bound to blocks of {fixed}, not {}",
                shape.block()
            )),
            _ => self.check_limits(&shape).map(|()| shape),
        });
        checked.map_err(|reason| Error::LaunchShape {
            kernel: self.name.clone(),
            reason,
        })
    }

    fn check_limits(&self, shape: &Shape) -> Result<(), String> {
        let limits = &self.limits;
        let (grid, block) = (shape.grid(), shape.block());
        let most_threads = self.max_threads_per_block();
        if !(1..=u128::from(most_threads)).contains(&block.volume()) {
            return Err(format!(
                "a block of {block} must have 1 to {most_threads} threads"
            ));
        }
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let (blocks, threads) = (grid.to_array()[axis], block.to_array()[axis]);
            let (blocks, threads) = (u64::from(blocks), u64::from(threads));
            for (count, what, limit) in [
                (threads, "threads in a block", limits.max_block[axis].into()),
                (blocks, "blocks", limits.max_grid[axis].into()),
                (
                    blocks * threads,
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

impl Shape {
    /// A checked shape as the driver takes it, unless it has no blocks.
    #[inline]
    pub(crate) fn geometry(&self) -> Option<Geometry> {
        (self.grid().volume() > 0).then(|| Geometry {
            grid: self.grid().to_array(),
            block: self.block().to_array(),
            shared_bytes: self.shared_bytes() as u32,
        })
    }
}
