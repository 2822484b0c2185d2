//! A launch, copy or fill that owns its description.

use smallvec::SmallVec;

use super::Launch;
use crate::driver::cpu::abi::RunLanes;
use crate::driver::{Pattern, RawCopy, Step};

#[derive(Clone)]
pub(in crate::driver::cpu) enum Command {
    Launch(Launch),
    Copy(RawCopy),
    Fill {
        address: usize,
        pattern: Pattern,
        count: usize,
    },
}

impl Command {
    /// # Safety
    /// The step's function is this backend's.
    #[inline]
    pub unsafe fn new(step: Step<'_>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::with_buffer(step, SmallVec::new()) }
    }

    /// Keeps the buffer that large arguments have been given.
    ///
    /// # Safety
    /// The step's function is this backend's.
    pub unsafe fn replace(&mut self, step: Step<'_>) {
        let mut buffer = match self {
            Self::Launch(launch) => std::mem::take(&mut launch.arguments),
            Self::Copy(_) | Self::Fill { .. } => SmallVec::new(),
        };
        buffer.clear();
        // SAFETY: the caller's promise.
        *self = unsafe { Self::with_buffer(step, buffer) };
    }

    /// # Safety
    /// The step's function is this backend's.
    #[inline]
    unsafe fn with_buffer(step: Step<'_>, mut buffer: SmallVec<[u8; 64]>) -> Self {
        match step {
            Step::Launch {
                function,
                geometry,
                arguments,
            } => {
                buffer.extend_from_slice(arguments);
                Self::Launch(Launch {
                    // SAFETY: `load` made the handle of a function of this type.
                    run_lanes: unsafe { std::mem::transmute::<usize, RunLanes>(function.0) },
                    geometry,
                    arguments: buffer,
                })
            }
            Step::Copy(copy) => Self::Copy(copy),
            Step::Fill {
                address,
                pattern,
                count,
            } => Self::Fill {
                address,
                pattern,
                count,
            },
        }
    }
}
