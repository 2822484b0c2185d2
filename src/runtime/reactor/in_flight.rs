//! What a lane keeps of each operation that the driver has.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use super::{Completion, Stage, Tally, Wakeups};
use crate::backend::RawEvent;
use crate::error::Error;
use crate::sys::SpareVectors;

/// What an operation holds until the device is done with it.
pub(crate) trait Retire: Send {
    fn completion(&self) -> &Arc<Completion>;
    fn queued_at(&self) -> Instant;
    fn name_kernels(&self, names: &mut BTreeSet<String>);
    /// Hands over the completions, and then releases everything else. Must be quick.
    fn retire(self: Box<Self>, retired: &mut Retired);
}

/// For [`Retired::members`].
pub(crate) static MEMBER_LISTS: SpareVectors<Arc<Completion>> = SpareVectors::new();

#[derive(Default)]
pub(crate) struct Retired {
    pub completion: Option<Arc<Completion>>,
    /// Operations that shared its place.
    pub members: Vec<Arc<Completion>>,
    pub tally: Tally,
}

impl Retired {
    /// Marks all as done. The job's own completion has the device's `failure` already.
    #[inline]
    pub(super) fn announce(self, failure: Option<&Error>, wakeups: &mut Wakeups) {
        if !self.members.is_empty() {
            // First, since any member stands for the others of its place.
            if let Some(error) = failure {
                self.members.iter().for_each(|m| m.fail(error.clone()));
            }
            prefetching(&self.members).for_each(|member| member.advance(Stage::Done, wakeups));
            MEMBER_LISTS.give(self.members);
        }
        if let Some(completion) = self.completion {
            completion.advance(Stage::Done, wakeups);
        }
    }
}

/// How to learn that an operation has finished.
pub(crate) enum Signal {
    /// Shared while another stream is told to wait for it, which keeps it from being reused.
    Event(Arc<RawEvent>),
    /// The event of a later entry, which came with this one.
    Later(RawEvent),
    /// No event could be recorded, so the whole stream must drain.
    StreamIdle,
    /// It has finished, and so has everything before it.
    Finished,
}

pub(crate) struct InFlight {
    pub signal: Signal,
    /// How much of the driver's queue it takes up.
    pub weight: usize,
    pub resources: Box<dyn Retire>,
}

/// Walks completions that another thread has written last, and that this one is about to.
pub(crate) fn prefetching(all: &[Arc<Completion>]) -> impl Iterator<Item = &Arc<Completion>> {
    const AHEAD: usize = 8;
    all.iter().enumerate().map(|(index, completion)| {
        if let Some(later) = all.get(index + AHEAD) {
            crate::sys::prefetch(Arc::as_ptr(later), size_of::<Completion>());
        }
        completion
    })
}
