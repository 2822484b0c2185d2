//! The record of one operation, which owns its resources from the call until the device is done.

use std::mem::discriminant;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::automatic::Place;
use super::dependency::Dependencies;
use super::stopwatch::{self, Stopwatch};
use super::{Command, Hold, Need};
use crate::completion::{Completion, Stage};
use crate::error::Error;

/// Consecutive operations of one stream, which go to the driver together.
pub(super) type Run = SmallVec<[Box<Operation>; 1]>;

pub(super) struct Operation {
    pub command: Command,
    pub completion: Arc<Completion>,
    pub dependencies: Dependencies,
    pub holds: SmallVec<[Hold; 4]>,
    pub stopwatch: Option<Box<Stopwatch>>,
    /// Absent only while its caller has it in hand, which keeps the clock off a lone launch's path.
    pub queued_at: Option<Instant>,
    /// Whether the driver has been given the command.
    pub is_encoded: bool,
    pub place: Place,
}

impl Operation {
    #[inline(always)]
    pub(super) fn new(
        command: Command,
        completion: Arc<Completion>,
        holds: SmallVec<[Hold; 4]>,
    ) -> Self {
        Self {
            command,
            completion,
            dependencies: Dependencies::default(),
            holds,
            stopwatch: None,
            queued_at: None,
            is_encoded: false,
            place: Place::default(),
        }
    }

    #[inline]
    pub(super) fn stamp(&mut self) {
        self.queued_at.get_or_insert_with(Instant::now);
    }

    /// Its entries in the driver's queue, at most: the command, an event, the waits and the timing.
    #[inline]
    pub(super) fn weight(&self) -> usize {
        let stamps = self.stopwatch.as_ref().map_or(0, |_| stopwatch::WEIGHT);
        self.command.weight() + 1 + self.dependencies.len() + stamps
    }

    /// The completions of its members, if it has any.
    #[inline]
    pub(super) fn members(&self) -> &[Arc<Completion>] {
        self.command
            .members()
            .map_or(&[], |members| &members.completions)
    }

    #[inline]
    pub(super) fn follows_other_streams(&self) -> bool {
        let own = self.completion.stream_id();
        self.dependencies
            .iter()
            .any(|earlier| earlier.on.stream_id() != own)
    }

    /// Whether the device will run it after `earlier`, given that it is next on its stream.
    #[inline]
    pub(super) fn follows(&self, earlier: &Completion) -> bool {
        let is_behind = |other: &Completion| {
            other.stream_id() == earlier.stream_id() && other.number() >= earlier.number()
        };
        is_behind(&self.completion)
            || self
                .dependencies
                .iter()
                .any(|dependency| is_behind(&dependency.on))
                && earlier.has_reached(Stage::Submitted)
    }

    /// Records a failure under its own name, or that of the operation that it has the failure from.
    #[cold]
    pub(super) fn fail(&self, error: &Error) {
        let is_same = |other: Error| discriminant(&other) == discriminant(error);
        let inherited = (self.dependencies.iter())
            .filter(|earlier| earlier.need == Need::Success)
            .find(|earlier| earlier.on.result().is_err_and(is_same))
            .and_then(|earlier| earlier.on.failed_operation());
        let name = inherited.unwrap_or_else(|| self.command.name());
        for completion in self.members().iter().chain([&self.completion]) {
            completion.fail_as(Some(name.clone()), error.clone());
        }
    }
}
