//! The memory of fused tasks and of parents that are running.
//!
//! It is claimed while later work waits on the stream. In the buffers' pools a claim could have to
//! wait for memory that this very work holds. Here it waits only for tables that nothing else holds
//! up, so never for a parent.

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
