//! Takes an operation from its call to the driver, and completes it, without making a caller wait.
//!
//! 1. `enqueue` makes an `Operation` of a [`Command`] and a [`Request`], and learns from the
//!    [`Tracker`]s of its memory what it must follow.
//! 2. `submit` takes a run of operations that are ready. The caller does that itself if nothing can
//!    block. Otherwise the operation waits in the stream's `backlog` for a submitter thread.
//!    Detached operations first gather there, to leave as an `automatic` graph.
//! 3. `encode` makes the driver calls for the run.
//! 4. `submit::commit` puts the run, with one fence, into the stream's `in_flight` queue.
//! 5. The `reactor` polls that queue, which releases the resources and then wakes the futures.

mod admission;
mod arguments;
mod arrival;
mod automatic;
mod backlog;
mod clock;
mod command;
mod dependency;
mod driver_access;
mod encode;
mod engine;
mod enqueue;
mod follower;
mod foreign_waits;
mod gathering;
mod graph_cache;
mod group;
mod hold;
mod host_step;
mod in_flight;
pub(crate) mod interval_map;
mod joining;
mod lasting_poison;
mod launch;
mod lease;
mod member_count;
mod members;
mod nested;
mod operation;
mod reactor;
mod recycling;
mod request;
mod spare_completions;
mod stopwatch;
mod stream_state;
mod submit;
mod tracker;
mod unreported;
pub(crate) mod waits;

pub use admission::{Admission, Permit};
pub(crate) use arguments::{ArgumentBytes, LatePointer, PackedArguments};
pub(crate) use arrival::{Arrival, LateMemory};
pub(crate) use command::{
    Command, Fill, Location, Memory, Recording, Route, Side, TaskTable, copy_on_host,
};
pub(crate) use engine::{BlockingStream, Engine, renew_exit_handler_once_for};
pub(crate) use graph_cache::{Blueprint, Executable, GraphCache, GraphUser, Miss, Update};
pub(crate) use group::{Group, QueueSettings};
pub(crate) use hold::Hold;
pub(crate) use host_step::{HostStep, HostStepKind};
pub(crate) use joining::{Constraints, Joiner};
pub(crate) use launch::{KernelCode, Launch};
pub(crate) use nested::{EnterGuard, NestedWork};
pub use reactor::Polling;
pub(crate) use request::Request;
pub(crate) use stream_state::StreamState;
pub(crate) use tracker::{Access, Mode, Need, OwnedMemory, ReadSet, Tracker};
