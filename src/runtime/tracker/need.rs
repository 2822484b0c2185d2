//! The kinds of dependency.

use crate::completion::{Completion, Stage};
use crate::error::Result;

/// What an operation wants from an earlier one. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Only to run after it.
    Order,
    /// What it wrote: its failure poisons the operation.
    Data,
    /// Its success: its failure is the operation's own.
    Success,
}

impl Need {
    /// Whether `operation` has this from `on` without waiting.
    #[inline]
    pub(in crate::runtime) fn holds_already(self, operation: &Completion, on: &Completion) -> bool {
        let is_same_stream = on.stream_id().is_some() && on.stream_id() == operation.stream_id();
        match (self, is_same_stream) {
            (Self::Order, true) => true,
            (Self::Order, false) => on.has_reached(Stage::Done),
            (_, true) => on.has_passed(Stage::Submitted),
            (_, false) => on.has_passed(Stage::Done),
        }
    }

    /// Whether an operation that needs this from `on` may run. Final once `on` is submitted.
    #[inline(always)]
    pub(in crate::runtime) fn verdict(self, on: &Completion) -> Result<()> {
        match self {
            Self::Order => Ok(()),
            Self::Data => on.result().or_else(|_| poison_of(on)),
            Self::Success => on.result(),
        }
    }
}

#[cold]
fn poison_of(failed: &Completion) -> Result<()> {
    failed.poison()
}
