//! Waits for a wave's CPU tasks and their work, and looks out for reasons to give up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::crew::Crew;
use crate::completion::Completion;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::runtime::{Family, HostStep};

/// How often it looks for a reason to stop, and for a cycle.
const WATCH_EVERY: Duration = Duration::from_millis(5);
const SEARCH_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Watch<'a> {
    device: &'a Device,
    turn: &'a HostStep,
    family: &'a Arc<Family>,
    /// The first reason to give up.
    verdict: Result<()>,
    searched_at: Instant,
    is_concluded: bool,
}

impl<'a> Watch<'a> {
    pub(super) fn new(device: &'a Device, turn: &'a HostStep, family: &'a Arc<Family>) -> Self {
        Self {
            device,
            turn,
            family,
            verdict: Ok(()),
            searched_at: Instant::now(),
            is_concluded: false,
        }
    }

    pub(super) fn await_crew(&mut self, crew: &Crew) {
        while !is_done_soon(crew.end()) {
            self.note(crew.result());
            let may_end = self.look_out();
            if self.verdict.is_err() {
                crew.stop();
            }
            if !may_end {
                return;
            }
        }
        self.note(crew.result());
    }

    /// Closes the family, and waits until no member can touch the parent's memory any more.
    pub(super) fn conclude(&mut self) -> Result<()> {
        self.is_concluded = true;
        for member in self.family.close() {
            // One that is withdrawn in time will touch nothing, and may be waiting for the parent.
            let is_withdrawn =
                |watch: &Self| watch.verdict.is_err() && member.abort_even_if_committed();
            while !is_withdrawn(self) && !is_done_soon(&member) {
                self.look_out();
            }
        }
        let poison = self.family.conclude();
        self.verdict.clone().and(poison)
    }

    /// Returns false if the tasks are not to be waited for: they wait for the parent themselves,
    /// or the device has failed.
    fn look_out(&mut self) -> bool {
        self.note(self.turn.check_wanted());
        let mut may_end = self.device.engine().health().check().is_ok();
        if self.searched_at.elapsed() >= SEARCH_EVERY {
            if !self.family.members_in_cycles().is_empty() {
                self.note(Err(Error::Cycle));
                may_end = false;
            }
            self.searched_at = Instant::now();
        }
        if self.verdict.is_err() {
            self.family.abort_members();
        }
        may_end
    }

    fn note(&mut self, result: Result<()>) {
        if self.verdict.is_ok() {
            self.verdict = result;
        }
    }
}

impl Drop for Watch<'_> {
    /// The turn must never end with the family open, not even in a panic.
    fn drop(&mut self) {
        if !self.is_concluded {
            self.note(Err(Error::ThreadLost));
            drop(self.conclude());
        }
    }
}

fn is_done_soon(completion: &Arc<Completion>) -> bool {
    completion.block_until(Some(Instant::now() + WATCH_EVERY))
}
