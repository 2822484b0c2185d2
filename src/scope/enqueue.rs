//! A scope as an [`Enqueue`].
//!
//! A child that waits for the host reaches its stream later, and the stream would check it only
//! then. The trait promises a refusal at once, so these methods check the call first.

use bytemuck::Pod;

use super::Scope;
use crate::error::{Error, Result};
use crate::kernel::{Arguments, Kernel, LaunchShape, Signature, UntypedKernel};
use crate::memory::DeviceSlice;
use crate::runtime::{Engine, Mode};
use crate::stream::{Enqueue, Sealed, check_lengths};

impl<E> Sealed for Scope<'_, E> {}

impl<E> Enqueue for Scope<'_, E> {
    #[track_caller]
    fn enqueue_launch<'a, S: Signature>(
        &mut self,
        kernel: &'a Kernel<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Result<()> {
        self.require(|own| own.check_owns("kernel", kernel.untyped.function.engine()))?;
        self.launch(kernel, shape, arguments).detach()
    }

    #[track_caller]
    unsafe fn enqueue_launch_untyped<'a>(
        &mut self,
        kernel: &'a UntypedKernel,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
    ) -> Result<()> {
        self.require(|own| own.check_owns("kernel", kernel.function.engine()))?;
        // SAFETY: the caller's promise.
        unsafe { self.launch_untyped(kernel, shape, arguments) }.detach()
    }

    #[track_caller]
    fn enqueue_copy<T: Pod>(
        &mut self,
        into: &mut DeviceSlice<T>,
        from: &DeviceSlice<T>,
    ) -> Result<()> {
        self.require(|own| check_copy(own, into, from))?;
        self.copy(into, from).detach()
    }

    #[track_caller]
    fn enqueue_fill<T: Pod + Send>(&mut self, slice: &mut DeviceSlice<T>, value: T) -> Result<()> {
        self.require(|own| own.check_owns("buffer", slice.region().engine()))?;
        self.fill(slice, value).detach()
    }
}

impl<E> Scope<'_, E> {
    /// Refuses the call, as the scope refuses any child, unless `check` passes on its device.
    fn require(&self, check: impl FnOnce(&Engine) -> Result<()>) -> Result<()> {
        check(self.device().engine()).or_else(|error| self.refuse::<(), Error>(error).detach())
    }
}

fn check_copy<T: Pod>(own: &Engine, into: &DeviceSlice<T>, from: &DeviceSlice<T>) -> Result<()> {
    check_lengths(from.len(), into.len())?;
    let (from, into) = (from.region(), into.region());
    own.check_owns("buffer", from.engine())
        .or_else(|_| own.check_owns("buffer", into.engine()))?;
    let (read, write) = (from.access(Mode::Read), into.access(Mode::Overwrite));
    if read.clashes_with(&write) {
        return Err(Error::Overlap);
    }
    Ok(())
}
