//! Turns finished device work into woken tasks.
//!
//! Each stream's submitted operations wait in a [`Lane`]. Whoever polls the lane, the device's
//! [`Reactor`] thread or a future that checks for itself, retires those that have finished: first
//! their resources are released, then their [`Completion`]s wake the [`Op`]s and [`Event`]s.

mod attention;
mod awaited;
mod completion;
mod counters;
mod event;
mod guarded;
mod habit;
mod health;
mod in_flight;
mod inbox;
mod lane;
mod launching;
mod mapped;
mod op;
mod pacing;
mod place;
mod polling;
mod promise;
mod self_check;
mod thread;
mod timing;
mod wait;
mod watch;
mod yielding;

pub(crate) use awaited::{Awaited, Interrupted};
pub(crate) use completion::{Awaiter, Completion, ErrorSink, Stage, Wakeups};
pub(crate) use counters::{Counters, Tally};
pub use event::Event;
pub(crate) use guarded::Guarded;
pub(crate) use health::Health;
pub(crate) use in_flight::{InFlight, MEMBER_LISTS, Retire, Retired, Signal, prefetching};
pub(crate) use lane::Lane;
pub use op::Op;
pub(crate) use op::{Slot, Value};
pub(crate) use pacing::Pace;
pub(crate) use place::Place;
pub use polling::Polling;
pub(crate) use promise::Promise;
pub(crate) use thread::Reactor;
pub use timing::Timing;
pub(crate) use wait::{Wait, when_all_done};
pub(crate) use yielding::spend_budget;
