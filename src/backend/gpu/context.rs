//! Makes a device current on a thread, and leaves the thread as it was found.

use std::ffi::c_int;

use super::abi::constants::CAPTURE_MODE_RELAXED;
use super::abi::types::Handle;
use super::abi::{Failure, Status};
use super::runtime::{Runtime, Vendor};
use crate::backend::PreviousBinding;
use crate::error::Result;

/// What a thread has current: CUDA's primary context, or HIP's device index.
#[derive(Clone, Copy)]
pub(super) struct Context {
    runtime: &'static Runtime,
    pub handle: Handle,
}

impl Context {
    /// Slow the first time. The context is never released, as pinned memory that other devices
    /// use would go with it.
    pub(super) fn of(runtime: &'static Runtime, index: usize) -> Result<Self> {
        let device = &runtime.devices[index];
        let handle = match (&runtime.vendor, device.context.get()) {
            (Vendor::Hip(_), _) => index,
            (Vendor::Cuda(..), Some(&context)) => context,
            (Vendor::Cuda(cuda, _), None) => {
                let mut context = 0;
                // SAFETY: the pointer is to a local.
                let status = unsafe { cuda.retain_primary_context(&mut context, device.handle) };
                crate::sys::watch_exit_and_fork();
                runtime.check(status)?;
                *device.context.get_or_init(|| context)
            }
        };
        Ok(Self { runtime, handle })
    }

    #[inline]
    pub(super) fn bind(&self) -> Result<PreviousBinding> {
        let runtime = self.runtime;
        let context = self.current().map_err(|failure| runtime.error(failure))?;
        if context != self.handle {
            runtime.check(self.make_current(self.handle))?;
        }
        let mut capture_mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a local that holds a valid mode.
        if let Err(failure) = unsafe { runtime.api.exchange_capture_mode(&mut capture_mode) } {
            self.restore(context);
            return Err(runtime.error(failure));
        }
        Ok(PreviousBinding {
            context,
            capture_mode,
        })
    }

    #[inline]
    pub(super) fn unbind(&self, previous: PreviousBinding) {
        let mut mode = previous.capture_mode;
        if mode != CAPTURE_MODE_RELAXED {
            // SAFETY: the pointer is to a local that holds a mode that the driver gave.
            let status = unsafe { self.runtime.api.exchange_capture_mode(&mut mode) };
            self.runtime.log_failure(status);
        }
        self.restore(previous.context);
    }

    #[inline]
    fn restore(&self, previous: Handle) {
        if previous != self.handle {
            self.runtime.log_failure(self.make_current(previous));
        }
    }

    #[inline]
    fn current(&self) -> Result<Handle, Failure> {
        match &self.runtime.vendor {
            Vendor::Hip(hip) => {
                let mut index = 0;
                // SAFETY: the pointer is to a local.
                unsafe { hip.current_device(&mut index) }.map(|()| index as Handle)
            }
            Vendor::Cuda(cuda, _) => {
                let mut context = 0;
                // SAFETY: the pointer is to a local.
                unsafe { cuda.current_context(&mut context) }.map(|()| context)
            }
        }
    }

    /// On CUDA this replaces the top of the thread's stack of contexts, and null pops it.
    #[inline]
    fn make_current(&self, handle: Handle) -> Status {
        // SAFETY: the handle is ours, or what this thread had current before.
        unsafe {
            match &self.runtime.vendor {
                Vendor::Hip(hip) => hip.set_current_device(handle as c_int),
                Vendor::Cuda(cuda, _) => cuda.set_current_context(handle),
            }
        }
    }
}
