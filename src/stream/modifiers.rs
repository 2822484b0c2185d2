//! What a handle to a stream adds to each of its operations.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::completion::Completion;
use crate::runtime::{Hold, NestedWork, Permit};

/// Operations that must succeed first. Each is on a stream, or finished.
pub(crate) type After = SmallVec<[Arc<Completion>; 2]>;

#[derive(Clone, Default)]
pub(crate) struct Modifiers {
    /// Kept until the device is done.
    pub permits: Option<Hold>,
    pub after: After,
    pub is_timed: bool,
    pub is_batched: bool,
    /// That of the CPU task that made the handle.
    pub nested: Option<Arc<NestedWork>>,
}

impl Modifiers {
    /// Those of a stream or a scope that this thread makes now.
    pub(crate) fn inherited() -> Self {
        let nested = NestedWork::current();
        Self {
            nested,
            ..Self::default()
        }
    }

    pub(super) fn shared(self) -> Option<Arc<Self>> {
        (!self.is_plain() || self.nested.is_some()).then(|| Arc::new(self))
    }

    pub(crate) fn add_permit(&mut self, permit: Permit) {
        self.permits = Some(match self.permits.take() {
            Some(earlier) => Arc::new((earlier, permit)),
            None => permit.into_hold(),
        });
    }

    fn is_plain(&self) -> bool {
        self.permits.is_none() && self.after.is_empty() && !self.is_timed && !self.is_batched
    }
}
