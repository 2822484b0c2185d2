//! What must happen before an operation that is next on its stream can be submitted.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{Bound, RawEvent, RawStream};
use crate::completion::{Completion, Stage};
use crate::runtime::StreamState;
use crate::runtime::dependency::Blocker;
use crate::runtime::in_flight::InFlightQueue;
use crate::runtime::operation::Operation;

/// The most weight that one stream has in flight. A launch blocks once the driver's queue is
/// full, which on CUDA is at about 1,020 entries.
pub(super) const WINDOW: usize = 512;

/// Operations of other streams that the driver stream must wait for, with their events.
pub(super) type DeviceWaits = SmallVec<[(Arc<Completion>, Arc<RawEvent>); 2]>;

impl StreamState {
    /// Requires room for `weight` in the window, and lists what the device can wait for by itself.
    ///
    /// Work on another device is awaited by the host. A wait in the device would never end, or
    /// end with wrong data and no error, if that other device failed. So is all work while
    /// driver streams are scarce, or the followers of one long kernel would keep the last of them.
    #[inline]
    pub(super) fn order_on_device(
        &self,
        operation: &Operation,
        weight: usize,
    ) -> Result<DeviceWaits, Blocker> {
        if self.in_flight.load() + weight > WINDOW {
            (self.in_flight.halfway().iter()).try_for_each(require_done)?;
        }
        let (own, mut previous) = (operation.completion.stream_id(), None);
        let mut waits = DeviceWaits::new();
        for earlier in operation
            .dependencies
            .iter()
            .map(|dependency| &dependency.on)
        {
            // The newest operation of a stream comes first, and stands for the others.
            let stream = earlier.stream_id();
            let is_covered = stream.is_some() && (stream == own || stream == previous);
            previous = stream;
            if is_covered || earlier.has_reached(Stage::Done) {
                continue;
            }
            let sibling = InFlightQueue::of(earlier, &self.engine().reactor);
            let Some(sibling) = sibling.filter(|_| !self.in_flight.lease.must_spare_streams())
            else {
                require_done(earlier)?;
                continue;
            };
            require(earlier, Stage::Submitted)?;
            match sibling.event_of(earlier.number()) {
                Some(event) => waits.push((earlier.clone(), event)),
                None => require_done(earlier)?,
            }
        }
        Ok(waits)
    }

    /// Requires that everything before the operation has finished.
    pub(super) fn order_on_host(&self, operation: &Operation) -> Result<(), Blocker> {
        let newest = self.in_flight.newest();
        let dependencies = operation
            .dependencies
            .iter()
            .map(|dependency| &dependency.on);
        newest.iter().chain(dependencies).try_for_each(require_done)
    }
}

/// Call it last, or an operation that is blocked again and again would fill the queue with waits.
///
/// # Safety
///
/// `driver` and `stream` are of the device that the waits are for.
#[inline]
pub(super) unsafe fn make_waits(
    driver: &Bound<'_>,
    stream: RawStream,
    waits: &DeviceWaits,
) -> Result<(), Blocker> {
    for (earlier, event) in waits {
        // SAFETY: the caller's promise. An event is neither reused nor destroyed while it is shared.
        if unsafe { driver.wait_event(stream, **event) }.is_err() {
            require_done(earlier)?;
        }
    }
    Ok(())
}

#[inline]
fn require(operation: &Arc<Completion>, stage: Stage) -> Result<(), Blocker> {
    if operation.has_reached(stage) {
        return Ok(());
    }
    Err(Blocker::until(operation.clone(), stage))
}

fn require_done(operation: &Arc<Completion>) -> Result<(), Blocker> {
    require(operation, Stage::Done)
}
