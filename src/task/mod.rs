//! Tasks: device functions that run many to a launch, and that device code can spawn.

mod code;
mod group;
mod handle;
mod joiner;
mod long_group;
mod queue;
mod record;
mod spawn;
mod submit;
mod table;
mod tables;

pub(crate) use code::TaskCode;
pub(crate) use group::PreparedGroup;
pub use handle::Task;
pub use queue::TaskQueue;
pub(crate) use spawn::PreparedParent;
pub use spawn::{Parent, Values};
pub(crate) use submit::PreparedTask;
pub(crate) use table::{Order, Table};
