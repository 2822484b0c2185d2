//! The memory of fused tasks and of parents that are running.
//!
//! It is allocated while later work waits on the stream. In the buffers' pools, a request could
//! have to wait for memory that this later work holds. In pools of its own, it waits only for task
//! tables that are ready to run, and so never for a parent.

use super::{Pool, PoolUsage};

pub(crate) struct TaskMemory {
    /// Device memory that tasks are spawned into.
    pub queues: Pool,
    /// Pinned memory that the records of all tasks pass through.
    pub records: Pool,
}

impl TaskMemory {
    pub(super) fn usage(&self) -> PoolUsage {
        let (queues, records) = (self.queues.usage(), self.records.usage());
        PoolUsage {
            in_use: queues.in_use + records.in_use,
            cached: queues.cached + records.cached,
            limit: queues.limit.saturating_add(records.limit),
        }
    }
}
