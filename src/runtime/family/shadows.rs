//! Trackers that stand in for the real ones, within the ranges that a parent holds.

use std::ops::Range;
use std::sync::{Arc, Weak};

use crate::completion::Stage;
use crate::error::{Error, Result};
use crate::runtime::{Access, Mode, Request, Tracker};

pub(super) struct Shadows {
    shadows: Vec<Shadow>,
}

struct Shadow {
    /// The real tracker.
    of: Weak<Tracker>,
    tracker: Arc<Tracker>,
    /// What the parent has declared. Ranges may overlap, so those that it may change come first.
    held: Vec<(Range<usize>, Mode)>,
}

impl Shadows {
    pub(super) fn of(uses: &Request<'_>) -> Self {
        let mut shadows = Vec::<Shadow>::new();
        for access in &uses.accesses {
            let of = Arc::downgrade(access.tracker);
            let index = shadows.iter().position(|shadow| shadow.of.ptr_eq(&of));
            let index = index.unwrap_or_else(|| {
                let (tracker, held) = (Tracker::new(), Vec::new());
                shadows.push(Shadow { of, tracker, held });
                shadows.len() - 1
            });
            let held = &mut shadows[index].held;
            held.push((access.range.clone(), access.mode));
            held.sort_by_key(|&(_, mode)| mode == Mode::Read);
        }
        Self { shadows }
    }

    /// Adds the parts of `accesses` that the parent holds to `redirected`, and returns the others.
    pub(super) fn redirect<'a>(
        &'a self,
        mut accesses: Vec<Access<'a>>,
        redirected: &mut Vec<Access<'a>>,
    ) -> Result<Vec<Access<'a>>> {
        let mut others = Vec::new();
        while let Some(access) = accesses.pop() {
            let Some((shadow, held, parents_mode)) = self.first_overlap(&access) else {
                others.push(access);
                continue;
            };
            // Others may be reading it too.
            if parents_mode == Mode::Read && access.mode != Mode::Read {
                return Err(Error::ReadOnlyInParent);
            }
            let (Range { start, end }, mode) = (access.range, access.mode);
            let part = |tracker, range| Access {
                tracker,
                range,
                mode,
            };
            redirected.push(part(shadow, start.max(held.start)..end.min(held.end)));
            let sides = [start..held.start, held.end..end].into_iter();
            let sides = sides.filter(|side| !side.is_empty());
            accesses.extend(sides.map(|side| part(access.tracker, side)));
        }
        Ok(others)
    }

    fn first_overlap(&self, access: &Access<'_>) -> Option<(&Arc<Tracker>, &Range<usize>, Mode)> {
        let of = Arc::as_ptr(access.tracker);
        let shadow = self
            .shadows
            .iter()
            .find(|shadow| shadow.of.as_ptr() == of)?;
        let Range { start, end } = access.range;
        let mut held = shadow.held.iter();
        let (range, mode) = held.find(|(held, _)| held.start < end && start < held.end)?;
        Some((&shadow.tracker, range, *mode))
    }

    pub(super) fn check_unpoisoned(&self) -> Result<()> {
        let mut result = Ok(());
        for shadow in &self.shadows {
            // A read comes after exactly the operations whose failure is poison.
            let everything = Access {
                tracker: &shadow.tracker,
                range: 0..usize::MAX,
                mode: Mode::Read,
            };
            everything.visit_predecessors(usize::MAX, |writer| {
                if result.is_ok() {
                    // Nobody waits for one that was withdrawn, which fails only when its turn comes.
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
