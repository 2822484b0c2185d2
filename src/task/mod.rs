//! Tasks: device functions that run many to a launch, and that device code can spawn.

mod code;
mod handle;
mod record;
mod spawn;
mod table;

pub(crate) use code::TaskCode;
pub use handle::Task;
pub(crate) use spawn::PreparedParent;
pub use spawn::{Parent, Values};
pub(crate) use table::{Order, Table};
