//! Automatic graphs: which runs of operations keep coming, and the graphs that they leave as.
//!
//! `sequence` cuts a stream's operations into runs. `history` remembers the runs that have come
//! before, a `trial` finds out whether one is short, and `budget` says when graphs may be built.

mod budget;
mod history;
mod known_run;
mod sequence;
mod trial;

pub(super) use budget::BuildBudget;
pub(super) use history::{History, RunKey};
pub(super) use known_run::KnownRun;
pub(super) use sequence::{LONGEST_RUN, Place, Sequence};
pub(super) use trial::Trial;
