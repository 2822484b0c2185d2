//! A closure's call, from when it is queued until it has run.

use super::closure::Body;
use super::cycles::CycleWatch;
use super::memory::{self, Slice};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::Use;
use crate::runtime::{BlockingStream, HostStep};

pub(super) struct Task {
    device: Device,
    /// Absent once it has run.
    body: Option<Body>,
    /// Keeps the memory valid even if a fault ends the operation early. These are no owners, so
    /// allocations may wait for a buffer that has been dropped.
    slices: Vec<Slice>,
}

impl Task {
    pub(super) fn new(device: Device, body: Body, uses: &[Use]) -> Self {
        Self {
            device,
            body: Some(body),
            slices: uses.iter().map(Slice::of).collect(),
        }
    }

    /// Hands the task to a closure thread. Quick.
    ///
    /// # Safety
    ///
    /// `step` is on the task's device, and its operation has declared all the uses, of which none
    /// overlaps another that changes.
    pub(super) unsafe fn start(self, step: HostStep) {
        let (device, stream) = (self.device.clone(), step.stream());
        let (watch, threads) = (CycleWatch::new(&step), device.0.closures.headroom());
        // SAFETY: the caller's promise. The step lasts until `run` returns, or the device has
        // failed, after which nothing starts to use its memory.
        let call = move || unsafe { self.run(&stream) };
        (device.0.closures).run(move || step.finish(watch.run(threads, call)));
    }

    /// Lets go of the memory on return, so that whoever is woken next finds it free.
    ///
    /// # Safety
    ///
    /// As for [`memory::run_on_copies`].
    unsafe fn run(mut self, stream: &BlockingStream) -> Result<()> {
        self.device.engine().health().check()?;
        let body = self.body.take().ok_or(Error::ThreadLost)?;
        // SAFETY: the caller's promise. Only a CPU device lends its memory.
        unsafe {
            if self.device.0.lends_memory {
                memory::run_in_place(body, &self.slices)
            } else {
                memory::run_on_copies(body, &self.slices, &self.device, stream)
            }
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        // A call that never ran is dropped by the reactor, which must not run a user's destructors.
        if let Some(body) = self.body.take() {
            self.device.0.closures.run(move || drop(body));
        }
    }
}
