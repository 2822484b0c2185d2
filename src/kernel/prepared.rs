//! Launches that are checked and packed now, and queued later.

use super::{Arguments, Kernel, LaunchShape, Packer, Shape, Signature, UntypedKernel};
use crate::backend::Geometry;
use crate::error::Result;
use crate::memory::Use;
use crate::runtime::PackedArguments;

/// A launch that has passed every check, and borrows nothing.
#[derive(Clone)]
pub(crate) struct PreparedLaunch {
    /// The handle, not only its function, so that an unload is refused rather than kept waiting.
    pub kernel: UntypedKernel,
    /// Absent if there are no blocks.
    pub geometry: Option<Geometry>,
    pub arguments: PackedArguments,
    /// Its buffers and its module's globals, unless there are no blocks.
    pub uses: Vec<Use>,
}

impl PreparedLaunch {
    pub(crate) fn typed<'a, S: Signature>(
        kernel: &'a Kernel<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Result<Self> {
        Self::new(&kernel.untyped, |packer| {
            kernel.prepare(shape, arguments, packer)
        })
    }

    /// # Safety
    ///
    /// As for [`Stream::launch_untyped`](crate::Stream::launch_untyped), each time it is queued.
    pub(crate) unsafe fn untyped<'a>(
        kernel: &'a UntypedKernel,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
    ) -> Result<Self> {
        Self::new(kernel, |packer| kernel.prepare(shape, arguments, packer))
    }

    fn new<'a>(
        kernel: &'a UntypedKernel,
        prepare: impl FnOnce(&mut Packer<'a>) -> Result<Shape>,
    ) -> Result<Self> {
        let mut packer = Packer::listing(&kernel.function);
        let geometry = kernel.function.geometry(&prepare(&mut packer)?);
        let (arguments, mut uses) = packer.into_kept();
        if geometry.is_none() {
            uses.clear();
        }
        Ok(Self {
            kernel: kernel.clone(),
            geometry,
            arguments,
            uses,
        })
    }
}
