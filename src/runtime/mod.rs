//! Gives operations their place in the order, and hands them to the driver without ever making
//! the caller wait.
//!
//! A [`Request`] enters a [`StreamState`], which learns from the [`Tracker`]s of its memory what it
//! must come after. If nothing can block, the caller submits it on the spot. Otherwise it joins
//! the backlog, which the [`Engine`]'s submitter drains. Either way it then belongs to the
//! stream's lane in the reactor.

mod admission;
mod backlog;
mod batch;
mod batch_cache;
mod callers;
mod clock;
mod crowd;
mod dependency;
mod engine;
mod executable;
mod family;
mod follower;
mod foreign_code;
mod foreign_turn;
mod foreign_waits;
mod group;
mod host_turn;
pub(crate) mod interval_map;
mod job;
mod joining;
mod lease;
mod members;
pub(crate) mod reactor;
mod request;
mod ruined;
mod shortcut;
mod stopwatch;
mod stream_queue;
mod submit;
mod submitters;
mod tracker;
mod unreported;
pub(crate) mod waits;

pub use admission::{Admission, Permit};
pub(crate) use batch_cache::Batchable;
pub(crate) use engine::Engine;
pub(crate) use executable::Executable;
pub(crate) use family::{Family, Pass};
pub(crate) use foreign_code::renew_exit_handler_once_for;
pub(crate) use group::{Group, QueueSettings};
pub(crate) use host_turn::{BlockingStream, HostStep};
pub(crate) use job::{Barrier, Marker, OnHost, Work};
pub(crate) use joining::{Joiner, Shared, Ties};
pub(crate) use members::Members;
pub use reactor::Polling;
pub(crate) use request::{Hold, Request};
pub(crate) use ruined::ruin;
pub(crate) use stream_queue::StreamState;
pub(crate) use tracker::{Access, Mode, Need, OwnedMemory, Tracker};
