//! Who may call a device's driver, and when.

use std::sync::Arc;

use parking_lot::RwLock;

use super::reactor::{Health, Reactor};
use crate::backend::{Bound, Context, DeviceInfo};
use crate::error::{Error, Result};
use crate::sys::Workers;

/// What a thread that submits is allowed to do. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Privilege {
    /// It may be an executor's thread, and makes a few quick calls at most.
    Caller,
    /// It makes any number of quick calls.
    Submitter,
    /// It has the write side of the stall guard.
    Stalling,
}

pub(crate) struct DriverAccess {
    pub(super) reactor: Arc<Reactor>,
    /// Stalling calls hold the write side. Quick calls hold the read side, which callers only
    /// try for, so none of them is ever in the driver when it stalls.
    pub(super) stall_guard: RwLock<()>,
    /// Loads modules, and builds and destroys graphs.
    pub loader: Workers,
}

impl DriverAccess {
    pub(super) fn new(reactor: Arc<Reactor>) -> Arc<Self> {
        Arc::new(Self {
            reactor,
            stall_guard: RwLock::new(()),
            loader: Workers::on_demand("hip-load", 1),
        })
    }

    #[inline]
    pub(crate) fn context(&self) -> &Context {
        &self.reactor.context
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        self.context().info()
    }

    #[inline]
    pub(crate) fn health(&self) -> &Health {
        &self.reactor.health
    }

    pub(crate) fn report_failure(&self, error: Error) {
        self.reactor.report_failure(error);
    }

    /// Waits for the side of the stall guard that the next calls need. Only for the library's threads.
    pub(super) fn lock_for(&self, may_stall: bool) -> impl Sized {
        (
            may_stall.then(|| self.stall_guard.write()),
            (!may_stall).then(|| self.stall_guard.read()),
        )
    }

    /// Makes slow driver calls, unless the device has failed. Only for the library's threads.
    pub(crate) fn slow_call<T>(&self, call: impl FnOnce(&Bound<'_>) -> Result<T>) -> Result<T> {
        self.health().check()?;
        // On HIP, binding is the first call to return a fault.
        let result = self.context().enter().and_then(|driver| call(&driver));
        if let Err(fault @ Error::DeviceFault { .. }) = result {
            self.report_failure(fault);
            // Everybody gets the same error, and the reactor is about to publish it.
            self.health().failure().block_until(None);
            return Err(self.health().check().err().unwrap_or(Error::ThreadLost));
        }
        result
    }

    /// Like [`slow_call`](Self::slow_call), for calls that would stall other threads' launches.
    pub(crate) fn stalling_call<T>(&self, call: impl FnOnce(&Bound<'_>) -> Result<T>) -> Result<T> {
        let _exclusive = self.stall_guard.write();
        self.slow_call(call)
    }
}

impl Drop for DriverAccess {
    fn drop(&mut self) {
        self.reactor.stop();
    }
}
