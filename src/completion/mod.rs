//! The futures of operations, and the protocol that wakes them. Nothing here knows a GPU.
//!
//! A [`Completion`] says how far one operation has come. Whoever carries the operation out
//! advances it, which wakes the [`Op`] and the [`Event`]s that wait for it.

mod awaited;
mod event;
mod mapped;
mod op;
mod pacing;
mod position;
mod promise;
mod self_check;
mod state;
#[cfg(test)]
mod tests;
mod timing;
mod value;
mod wait;
mod yielding;

pub(crate) use awaited::{Awaited, Interrupted};
pub use event::Event;
pub use op::Op;
pub(crate) use pacing::Pace;
pub(crate) use position::{Poller, Position};
pub(crate) use promise::Promise;
pub(crate) use state::{Awaiter, Completion, ErrorSink, Stage, Wakeups};
pub use timing::Timing;
pub(crate) use value::{Guarded, Slot, Value};
pub(crate) use wait::{Wait, first_done, when_all_done};
pub(crate) use yielding::SpendBudget;
