//! Kernels and tasks that spawn more tasks from the device.
//!
//! Device code appends records to a [`queue`]. A thread that has the stream's turn runs [`waves`]:
//! it waits for what is running, sorts the records into a [`brood`], has a [`crew`] run the CPU
//! tasks among them, and launches the others.

mod brood;
mod crew;
mod handler;
mod launch;
mod parent;
mod queue;
mod watch;
mod waves;

pub use handler::Values;
pub(crate) use launch::PreparedParent;
pub use parent::Parent;
