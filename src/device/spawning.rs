//! The memory of parents that are running.
//!
//! A parent claims it while later work waits for its turn to end. In the buffers' pools it could
//! have to wait for memory that this very work holds, so it has pools of its own.

use super::{Pool, PoolUsage};

pub(crate) struct Spawning {
    /// Device memory that tasks are spawned into.
    pub queues: Pool,
    /// Pinned memory that their records pass through.
    pub records: Pool,
}

impl Spawning {
    pub(super) fn usage(&self) -> PoolUsage {
        let (queues, records) = (self.queues.usage(), self.records.usage());
        PoolUsage {
            in_use: queues.in_use + records.in_use,
            cached: queues.cached + records.cached,
            limit: queues.limit.saturating_add(records.limit),
        }
    }
}
