//! Trackers that stand in for the real ones, within the ranges that a parent holds.

use std::sync::{Arc, Weak};

use crate::completion::Stage;
use crate::error::{Error, Result};
use crate::runtime::interval_map::{Entry, IntervalMap, Value};
use crate::runtime::{Access, Mode, Tracker};

/// One for each allocation that the parent uses.
pub(super) struct InnerTrackers(Vec<InnerTracker>);

struct InnerTracker {
    real: Weak<Tracker>,
    inner: Arc<Tracker>,
    /// What the parent has declared.
    held: IntervalMap<Mode>,
}

impl Value for Mode {}

impl InnerTrackers {
    pub(super) fn new(parents: &[Access<'_>]) -> Self {
        // Where the parent's ranges overlap, the one that it may change counts.
        let mut parents = Vec::from_iter(parents);
        parents.sort_by_key(|access| access.mode != Mode::Read);
        let mut all = Vec::<InnerTracker>::new();
        for access in parents {
            let real = Arc::downgrade(access.tracker);
            let index = all.iter().position(|each| each.real.ptr_eq(&real));
            let index = index.unwrap_or_else(|| {
                let (inner, held) = (Tracker::new(), IntervalMap::default());
                all.push(InnerTracker { real, inner, held });
                all.len() - 1
            });
            let entry = Entry::untagged(access.range.clone(), access.mode);
            all[index].held.overwrite(entry);
        }
        Self(all)
    }

    /// Adds the parts of `accesses` that the parent holds to `redirected`, and returns the others.
    pub(super) fn redirect<'a>(
        &'a self,
        accesses: Vec<Access<'a>>,
        redirected: &mut Vec<Access<'a>>,
    ) -> Result<Vec<Access<'a>>> {
        let mut others = Vec::new();
        for access in accesses {
            let real = Arc::as_ptr(access.tracker);
            let Some(own) = self.0.iter().find(|each| each.real.as_ptr() == real) else {
                others.push(access);
                continue;
            };
            for (range, parents_mode) in own.held.parts(&access.range) {
                match parents_mode {
                    None => others.push(Access { range, ..access }),
                    // Others may be reading it too.
                    Some(Mode::Read) if access.mode != Mode::Read => {
                        return Err(Error::ReadOnlyInParent);
                    }
                    Some(_) => redirected.push(Access {
                        tracker: &own.inner,
                        range,
                        mode: access.mode,
                    }),
                }
            }
        }
        Ok(others)
    }

    pub(super) fn check_unpoisoned(&self) -> Result<()> {
        let mut result = Ok(());
        for each in &self.0 {
            // A read comes after exactly the operations whose failure is poison.
            let everything = Access {
                tracker: &each.inner,
                range: 0..usize::MAX,
                mode: Mode::Read,
            };
            everything.visit_predecessors(usize::MAX, |writer| {
                if result.is_ok() {
                    // One that was withdrawn fails only when its stream gets to it, and nobody has
                    // waited for that.
                    result = if writer.has_reached(Stage::Done) {
                        writer.poison()
                    } else {
                        Err(Error::Cancelled.into_poison(None))
                    };
                }
            });
        }
        result
    }
}
