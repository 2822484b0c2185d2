//! Sends a command with plain driver calls.

use crate::backend::{Bound, RawStream, Step};
use crate::error::Result;
use crate::runtime::Command;

/// # Safety
///
/// `driver` and `stream` are of the device that the command was queued on, and its operation lives
/// until the device is done.
#[inline]
pub(super) unsafe fn submit(
    driver: &Bound<'_>,
    stream: RawStream,
    command: &mut Command,
) -> Result<()> {
    // SAFETY: the caller's promise. A command is valid, and its operation keeps what it refers to.
    let submit = |step: Step<'_>| unsafe { step.submit(&**driver, stream) };
    match command {
        Command::Marker => Ok(()),
        Command::Launch(launch) => submit(launch.step()).map(|()| launch.kernel.note_run()),
        Command::Copy { route, .. } => submit(Step::Copy(route.raw())),
        Command::Fill(fill) => fill.steps().try_for_each(submit),
        Command::Call { call, .. } => call(driver, stream),
        Command::Tasks(_) | Command::Replay(_) | Command::Host { .. } => {
            unreachable!("it has no direct encoding")
        }
    }
}
