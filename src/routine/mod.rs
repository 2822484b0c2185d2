//! One operation with several implementations: kernels and Rust closures.
//!
//! A [`Routine`] chooses, and `call` queues the choice. A kernel is then an ordinary launch. A
//! `closure` is bound to its arguments, and becomes a `task` that is a host step and
//! works on the `memory` of its slices.

mod call;
mod closure;
mod cycles;
mod handle;
mod memory;
mod task;

pub(crate) use call::PreparedCall;
pub(crate) use closure::{guarded, message_of};
pub use handle::Routine;
