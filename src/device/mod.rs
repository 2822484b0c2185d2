//! Finds, opens and describes devices. Each opened device has memory pools of its own.

mod builder;
mod handle;
mod health;
mod metrics;
mod peer;
mod pool;
mod registry;
mod report;
mod selector;
mod staging;
mod task_memory;

pub use builder::DeviceBuilder;
pub use handle::{Device, MemoryUsage};
pub use metrics::Metrics;
pub use pool::PoolUsage;
pub(crate) use pool::{Owner, Pool, PoolAllocation};
pub use report::{BackendReport, QuirkReport};
pub use selector::Selector;
pub(crate) use staging::{CHUNK, SMALL_BLOCK, Staging};
