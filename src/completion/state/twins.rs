//! One completion for several operations, each of which can still be aborted by itself.

use super::{Completion, Failure};
use crate::error::{Error, Result};

/// Of operations that share a completion: those that were aborted, by their numbers from 0. Each
/// fails all later ones, and the completion, but no earlier one.
#[derive(Default)]
pub(super) struct Twins {
    aborted: Vec<u32>,
    /// How many the completion's failure does not concern.
    pub survivors: u32,
}

impl Completion {
    /// Like [`abort`](Self::abort), for one of several twins.
    pub(crate) fn abort_twin(&self, number: u32) -> bool {
        let mut waiters = self.waiters.lock();
        let is_in_time = self.abort();
        if is_in_time {
            let twins = waiters
                .rare
                .get_or_insert_default()
                .twins
                .get_or_insert_default();
            twins.aborted.push(number);
        }
        is_in_time
    }

    /// Like [`begin`](Self::begin), but fails by itself, also where `verdict` says so. If it has,
    /// returns how many twins may run all the same. `name` gives a twin's name by its number.
    #[inline]
    pub(crate) fn begin_twins(
        &self,
        verdict: Result<()>,
        name: impl FnOnce(u32) -> String,
    ) -> Option<u32> {
        let (survivors, error) = match (self.begin(), verdict) {
            (Ok(()), Ok(())) => return None,
            (Err(cancelled), Ok(())) => {
                let first = self.look_at_twins(|twins| twins.aborted.iter().copied().min());
                (first.flatten().unwrap_or(0), cancelled)
            }
            (_, Err(error)) => (0, error),
        };
        let operation = Some(name(survivors));
        self.fail_all_but(survivors, Failure::new(operation, error));
        Some(survivors)
    }

    /// Like [`result`](Self::result), for one of several twins.
    #[inline]
    pub(crate) fn result_of_twin(&self, number: u32) -> Result<()> {
        let Err(error) = self.result() else {
            return Ok(());
        };
        let fate = self.look_at_twins(|t| (number < t.survivors, t.aborted.contains(&number)));
        match (fate, error) {
            (Some((true, _)), _) => Ok(()),
            (Some((_, true)), Error::Poisoned { .. }) => Err(Error::Cancelled),
            (Some((_, false)), Error::Cancelled) => self.poison(),
            (_, error) => Err(error),
        }
    }

    fn look_at_twins<R>(&self, look: impl FnOnce(&Twins) -> R) -> Option<R> {
        self.waiters
            .lock()
            .rare
            .as_ref()?
            .twins
            .as_deref()
            .map(look)
    }
}
