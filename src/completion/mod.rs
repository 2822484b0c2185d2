//! The futures of operations, and the protocol that wakes them.

mod awaited;
mod event;
mod guarded;
mod mapped;
mod op;
mod pacing;
mod place;
mod promise;
mod self_check;
mod state;
mod timing;
mod wait;
mod yielding;

pub(crate) use awaited::{Awaited, Interrupted};
pub use event::Event;
pub(crate) use guarded::Guarded;
pub use op::Op;
pub(crate) use op::{Slot, Value};
pub(crate) use pacing::Pace;
pub(crate) use place::Place;
pub(crate) use promise::Promise;
pub(crate) use state::{Awaiter, Completion, ErrorSink, Stage, Wakeups};
pub use timing::Timing;
pub(crate) use wait::{Wait, when_all_done};
pub(crate) use yielding::spend_budget;
