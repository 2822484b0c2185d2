//! The thread that polls a device's streams, and how it decides when to.

mod counters;
mod health;
mod inbox;
mod launching;
mod polling;
mod progress;
mod thread;
mod watch;

pub(crate) use counters::{Counters, Tally};
pub(crate) use health::Health;
pub use polling::Polling;
pub(super) use progress::Progress;
pub(super) use thread::{Reactor, STANDSTILL};
pub(super) use watch::Source;
