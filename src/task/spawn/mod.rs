//! Kernels and tasks that spawn more tasks from the device.
//!
//! Device code appends a record to the spawn [`queue`] for each task. A parent's launch is a host
//! step that runs [`waves`] of tasks. After each wave it sorts the records into the [`next_wave`],
//! runs the CPU tasks among them on [`cpu_workers`], and then launches the GPU tasks.

mod catalogue;
mod cpu_workers;
mod handler;
mod launch;
mod next_wave;
mod parent;
mod queue;
mod supervisor;
mod waves;

pub use handler::Values;
pub(crate) use launch::PreparedParent;
pub use parent::Parent;
