//! Sends a launch that repeats its stream's last kernel through a ready-made graph.
//!
//! Giving a graph another kernel costs as much as the graph saves, so other launches go plainly.
//! So do those that wait for another stream, which a graph makes slower.

use super::{StreamState, Work};
use crate::backend::{Bound, RawStream, Shortcut};
use crate::error::Result;

impl StreamState {
    /// Like [`Work::submit`], whose conditions hold. It leaves in `used` a shortcut for the lane to
    /// keep with the job, also after an error.
    #[inline]
    pub(super) unsafe fn submit_work(
        &self,
        work: &mut dyn Work,
        (driver, stream): (&Bound<'_>, RawStream),
        follows_others: bool,
        used: &mut Option<Shortcut>,
    ) -> Result<()> {
        if self.group.settings.takes_shortcuts
            && let Some(shortcuts) = driver.shortcuts()
            && let Some(launch) = work.as_launch()
            && self.lane.habit.note_launch(launch.function)
            && !follows_others
        {
            let lane = &self.lane;
            let held = (lane.load() > 0).then(|| lane.take_shortcut()).flatten();
            *used = held.or_else(|| shortcuts.claim(lane.habit.last_shortcut()));
            if let Some(shortcut) = used {
                lane.habit.note_shortcut(shortcut.index);
                // SAFETY: the caller's promise, and only this stream has the shortcut.
                return unsafe { driver.launch_through(shortcut, stream, launch) };
            }
        }
        // SAFETY: the caller's promise.
        unsafe { work.submit(driver, stream) }
    }
}
