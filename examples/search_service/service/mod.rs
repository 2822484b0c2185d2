//! The service. A search passes through `server`, `routes`, `query`, `batcher` and `shard`, and
//! only the last of these works on a device.

pub mod batcher;
mod health;
pub mod layout;
mod matrix;
mod metrics;
pub mod query;
mod refusal;
mod routes;
#[path = "../../shared/server.rs"]
pub mod server;
pub mod shard;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_hip::Device;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use batcher::{Batcher, Searcher};
use health::Health;
pub use matrix::{Matrix, zeroed};
use metrics::Counters;
use query::Rules;
use server::Connections;

pub type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_requests: usize,
    pub client_timeout: Duration,
    pub probe_timeout: Duration,
}

/// What the handlers share.
pub struct Service {
    limits: Limits,
    /// One for each search, from before its body is read until it is computed or skipped.
    permits: Arc<Semaphore>,
    rules: Rules,
    batcher: Batcher,
    devices: Vec<Device>,
    health: Health,
    counters: Arc<Counters>,
}

impl Service {
    /// Each of `workers` has a searcher for every shard of `matrix`, and takes one batch at a time.
    pub async fn start(
        matrix: &Matrix,
        workers: Vec<Vec<impl Searcher>>,
        devices: &[Device],
        limits: Limits,
    ) -> Result<Self> {
        let counters = Arc::<Counters>::default();
        Ok(Self {
            limits,
            permits: Arc::new(Semaphore::new(limits.max_requests)),
            rules: Rules::new(matrix),
            batcher: Batcher::start(workers, &counters)?,
            devices: devices.to_vec(),
            health: Health::start(devices, limits.probe_timeout).await?,
            counters,
        })
    }

    /// Takes connections until `stop` resolves, and returns those that are still open.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Connections {
        let patience = self.limits.client_timeout;
        server::serve(listener, routes::router(self), patience, stop).await
    }
}
