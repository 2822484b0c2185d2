//! Turns finished device work into woken tasks.

pub(crate) mod attention;
mod counters;
mod habit;
mod health;
mod in_flight;
mod inbox;
mod lane;
mod launching;
pub(crate) mod polling;
mod thread;
mod watch;

use crate::completion::{Completion, Stage, Wakeups};
pub(crate) use counters::{Counters, Tally};
pub(crate) use health::Health;
pub(crate) use in_flight::{InFlight, MEMBER_LISTS, Retire, Retired, Signal, prefetching};
pub(crate) use lane::InFlightQueue;
pub use polling::Polling;
pub(crate) use thread::Reactor;
