//! The pinned memory and the threads that pageable copies pass through.
//!
//! The memory is cut into blocks of two fixed sizes, so a pool never has to free one block to make
//! room for another, which would stall the device.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::pool::{Kind, Pool, PoolUsage};
use crate::runtime::Engine;
use crate::sys::{self, Workers};

/// A copy up to this size is staged by its caller, in about the time of a launch.
pub(crate) const SMALL_BLOCK: usize = 64 << 10;
/// Larger copies move in chunks of this size, which stay in a core's cache between the two steps.
pub(crate) const CHUNK: usize = 1 << 20;
pub(super) const MIN_LIMIT: usize = 8 * CHUNK;

/// More threads than this only contend for memory bandwidth.
const MAX_THREADS: usize = 8;
/// One stream may hold this fraction of the small blocks.
const STREAM_SHARE: usize = 8;

pub(crate) struct Staging {
    pub small_blocks: Pool,
    /// Has room for a chunk for each thread and for each of `spare_chunks`.
    pub chunks: Pool,
    /// Counts the chunks that copies of borrowed memory may hold.
    pub spare_chunks: Arc<Semaphore>,
    pub workers: Workers,
    pub threads: usize,
    /// How many small blocks one stream may hold. A chunk counts as its size in small blocks.
    pub stream_quota: usize,
}

impl Staging {
    pub(super) fn new(engine: &Arc<Engine>, limit: usize, trim_after: Duration) -> Self {
        let half = limit / 2;
        let chunks = (half / CHUNK).min(Semaphore::MAX_PERMITS);
        let threads = sys::cores().min(MAX_THREADS).min(chunks / 2);
        let pool = || Pool::new(engine.clone(), Kind::Pinned, half, trim_after);
        Self {
            small_blocks: pool(),
            chunks: pool(),
            spare_chunks: Arc::new(Semaphore::new(chunks - threads)),
            workers: Workers::on_demand("hip-staging", threads),
            threads,
            stream_quota: (half / STREAM_SHARE).max(CHUNK) / SMALL_BLOCK,
        }
    }

    pub(super) fn usage(&self) -> PoolUsage {
        let (small, chunks) = (self.small_blocks.usage(), self.chunks.usage());
        PoolUsage {
            in_use: small.in_use + chunks.in_use,
            cached: small.cached + chunks.cached,
            limit: small.limit + chunks.limit,
        }
    }
}
