//! Runs a table that may need more launches than the driver's queue has room for.

use super::{Launch, Order, Table, warm_up};
use crate::error::Result;
use crate::runtime::BlockingStream;

/// The most launches that are made without waiting. At two entries of the driver's queue each,
/// they stay within a stream's window.
pub(in crate::task) const PORTION: usize = 200;

impl Table {
    /// Returns when the device is done with the tasks, also after an error. A fault names `kernel`.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    pub(in crate::task) unsafe fn run_in_portions(
        &self,
        order: Order,
        pinned: usize,
        stream: &BlockingStream,
        kernel: &str,
    ) -> Result<()> {
        let run = |portion: &mut Vec<Launch<'_>>| {
            stream.run(self.code.may_stall(), kernel, |driver, stream| {
                // SAFETY: the caller's promise.
                unsafe {
                    warm_up(&self.code, driver, stream)?;
                    portion
                        .drain(..)
                        .try_for_each(|launch| launch.make(driver, stream))
                }
            })
        };
        let mut portion = Vec::with_capacity(PORTION);
        let mut add = |launch| {
            if portion.len() == PORTION {
                run(&mut portion)?;
            }
            portion.push(launch);
            Ok(())
        };
        // SAFETY: the caller's promise.
        unsafe { self.plan(order, pinned, &mut add) }?;
        run(&mut portion)
    }
}
