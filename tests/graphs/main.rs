//! Graphs, on whichever backend is named.

#[macro_use]
#[path = "../api/assertions.rs"]
#[allow(dead_code, reason = "this suite uses a part")]
mod assertions;
mod rig;
#[path = "../support/mod.rs"]
mod support;

mod changes;
mod failures;
mod host_copies;
mod lifetimes;
mod random;
mod recording;
mod replays;
mod weights;
