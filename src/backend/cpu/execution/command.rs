//! A launch, copy or fill that owns its description.

use std::ffi::CStr;

use smallvec::SmallVec;

use super::Launch;
use crate::backend::{Pattern, RawCopy, Step};
use crate::compile::CHAIN_PREFIX;
use crate::compile::cpu::abi::Kernel;

#[derive(Clone)]
pub(in crate::backend::cpu) enum Command {
    Launch(Launch),
    /// A launch whose blocks run one after the other.
    Chain(Launch),
    Copy(RawCopy),
    Fill {
        address: usize,
        pattern: Pattern,
        count: usize,
    },
}

impl Command {
    /// # Safety
    /// The step's function is this backend's, and its module is loaded.
    #[inline]
    pub unsafe fn new(step: Step<'_>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::with_buffer(step, SmallVec::new()) }
    }

    /// Keeps the buffer that large arguments have been given.
    ///
    /// # Safety
    /// The step's function is this backend's, and its module is loaded.
    pub unsafe fn replace(&mut self, step: Step<'_>) {
        let mut buffer = match self {
            Self::Launch(launch) | Self::Chain(launch) => std::mem::take(&mut launch.arguments),
            Self::Copy(_) | Self::Fill { .. } => SmallVec::new(),
        };
        buffer.clear();
        // SAFETY: the caller's promise.
        *self = unsafe { Self::with_buffer(step, buffer) };
    }

    /// # Safety
    /// The step's function is this backend's, and its module is loaded.
    #[inline]
    unsafe fn with_buffer(step: Step<'_>, mut buffer: SmallVec<[u8; 64]>) -> Self {
        match step {
            Step::Launch {
                function,
                geometry,
                arguments,
            } => {
                buffer.extend_from_slice(arguments);
                // SAFETY: `load` made the handle of an entry in the table of a library that is open.
                let kernel = unsafe { &*std::ptr::with_exposed_provenance::<Kernel>(function.0) };
                let launch = Launch {
                    run_lanes: kernel.run_lanes,
                    geometry,
                    arguments: buffer,
                };
                // SAFETY: the same library.
                if geometry.grid[0] > 1 && unsafe { is_chain(kernel) } {
                    Self::Chain(launch)
                } else {
                    Self::Launch(launch)
                }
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

/// Whether each of the kernel's blocks is a task that must follow the one before.
///
/// # Safety
/// The kernel's library is open.
unsafe fn is_chain(kernel: &Kernel) -> bool {
    // SAFETY: the string is a constant of the library.
    let symbol = unsafe { CStr::from_ptr(kernel.symbol) };
    memchr::memmem::find(symbol.to_bytes(), CHAIN_PREFIX.as_bytes()).is_some()
}
