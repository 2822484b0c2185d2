//! Sends fused tasks as one table, without those that were aborted or poisoned.

use crate::backend::{Bound, RawStream};
use crate::completion::Stage;
use crate::error::Result;
use crate::runtime::command::Tasks;
use crate::runtime::dependency::Blocker;

pub(super) fn prepare(tasks: &mut Tasks) -> Result<(), Blocker> {
    let arrival = tasks.table.request_memory();
    arrival.map_or(Ok(()), |arrival| Err(Blocker::until(arrival, Stage::Done)))
}

/// # Safety
///
/// [`prepare`] has succeeded. `driver` and `stream` are of the tasks' device, and their operation
/// lives until the device is done.
pub(super) unsafe fn launch(
    driver: &Bound<'_>,
    stream: RawStream,
    tasks: &mut Tasks,
) -> Result<()> {
    let Tasks { table, members } = tasks;
    if let Some(members) = members {
        let failed = members.begin(|index| table.name_of(index));
        if !failed.is_empty() {
            table.remove(&failed);
        }
    }
    // SAFETY: the caller's promise.
    unsafe { table.launch(driver, stream) }
}
