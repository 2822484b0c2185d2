//! Fused tasks, which share their launches.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use crate::backend::{Bound, RawStream};
use crate::completion::Completion;
use crate::error::Result;
use crate::runtime::members::Members;

pub(crate) struct Tasks {
    pub table: Box<dyn TaskTable>,
    /// One for each task in the table. Absent if they were submitted as one operation.
    pub members: Option<Box<Members>>,
}

/// The records of some tasks, in the order in which they were added.
pub(crate) trait TaskTable: Any + Send {
    /// How many entries of the driver's queue its launches take up.
    fn weight(&self) -> usize;

    /// Whether launching it may be a stalling call.
    fn may_stall(&self) -> bool;

    fn name_kernels(&self, names: &mut BTreeSet<String>);

    /// The name of the task with that index.
    fn name_of(&self, index: usize) -> String;

    /// Asks for the memory that the device reads the records from, after which the table may not
    /// grow. Returns the arrival of that memory, unless it has come. The operation's dependencies
    /// are met, so this also fills in the addresses of buffers that had none.
    fn request_memory(&mut self) -> Option<Arc<Completion>>;

    /// Leaves out the tasks with these indices, which are in rising order.
    fn remove(&mut self, indices: &[usize]);

    /// # Safety
    ///
    /// `driver` and `stream` are of the tasks' device, and `request_memory` has returned nothing.
    /// The table, and all that its records point to, live until the device is done.
    unsafe fn launch(&self, driver: &Bound<'_>, stream: RawStream) -> Result<()>;
}
