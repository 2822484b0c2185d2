//! The `search_service` example under load, against the same service on cudarc.
//!
//! The contenders share everything down to `Searcher`: HTTP, batching, layout and kernels.

mod baseline;
#[path = "../../../examples/search_service/service/mod.rs"]
mod example;
mod load;
mod queries;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::mpsc;
use std::time::Duration;
use std::{slice, thread};

use async_hip::Device;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::Result;
use crate::report::{Row, Samples};
use crate::rig::Rig;
use example::batcher::Searcher;
use example::{Limits, Matrix, Service, layout, server, shard};
use load::Clients;

const DIMENSION: usize = 128;
const CONNECTIONS: usize = 256;
/// The first is a warm-up.
const ROUNDS: usize = 4;
const ROUND: Duration = Duration::from_millis(150);
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let gpu = rig.gpu.clone();
    // It has runtimes of its own, which a task may not block on.
    spawn_blocking(move || {
        let small = compare(&gpu, 10_000, ["service", "service_p99"])?;
        let large = compare(&gpu, 1_000_000, ["service_million", "service_million_p99"])?;
        Ok(small.into_iter().chain(large).collect())
    })
    .await?
}

fn compare(gpu: &Device, rows: usize, cases: [&'static str; 2]) -> Result<[Row; 2]> {
    // An eighth of the cores is left to the threads that wait for the GPU, on either side.
    let (serving, loading) = (runtime("server", 4)?, runtime("load", 3)?);
    let matrix = Matrix::generate(rows, DIMENSION, 0)?;
    let (in_use, uses) = mpsc::channel();
    let servers = serving.block_on(async {
        let image = gpu.precompile(layout::SOURCE).await?;
        let ours = shard::load(slice::from_ref(gpu), &matrix).await?;
        let baseline = baseline::load(gpu.id(), image.into(), &matrix, in_use)?;
        Result::Ok([
            Server::start(gpu, &matrix, ours).await?,
            Server::start(gpu, &matrix, baseline).await?,
        ])
    })?;

    let addresses = servers.each_ref().map(|server| server.address);
    let (rates, tails) = loading.block_on(take_turns(&matrix, addresses))?;
    for server in servers {
        serving.block_on(server.stop())?;
    }
    // The batcher's thread frees cudarc's memory, which must not meet the next case or the exit.
    let _ = uses.recv_timeout(PATIENCE);
    Ok([
        rates.medians(cases[0], "k/s"),
        tails.medians(cases[1], "ms"),
    ])
}

/// Returns each round's rate, and its 99th percentile of latency.
async fn take_turns(matrix: &Matrix, addresses: [SocketAddr; 2]) -> Result<(Samples, Samples)> {
    let queries = Matrix::generate(CONNECTIONS, DIMENSION, 1)?;
    let bodies = queries::bodies(&queries);
    let mut ours = Clients::connect(addresses[0], &bodies).await?;
    let mut baseline = Clients::connect(addresses[1], &bodies).await?;
    if ours.answers() != baseline.answers() {
        return Err("the two services' answers differ".into());
    }
    queries::spot_check(matrix, &queries, &ours.answers())?;

    let (mut rates, mut tails) = (Samples::default(), Samples::default());
    for round in 0..ROUNDS {
        let mut turns = [
            (&mut ours, &mut rates.ours, &mut tails.ours),
            (&mut baseline, &mut rates.baseline, &mut tails.baseline),
        ];
        turns.rotate_left(round % 2);
        for (clients, rates, tails) in turns {
            let outcome = clients.run(ROUND).await?;
            rates.push(outcome.per_second / 1e3);
            tails.push(outcome.p99.as_secs_f64() * 1e3);
        }
        if round == 0 {
            rates.discard();
            tails.discard();
        }
    }
    Ok((rates, tails))
}

fn runtime(name: &str, eighths_of_cores: usize) -> Result<Runtime> {
    let workers = thread::available_parallelism()?.get() * eighths_of_cores / 8;
    Ok(Builder::new_multi_thread()
        .worker_threads(workers.max(1))
        .thread_name(name)
        .enable_all()
        .build()?)
}

struct Server {
    address: SocketAddr,
    /// Dropping it stops the server.
    running: oneshot::Sender<()>,
    task: JoinHandle<server::Connections>,
}

impl Server {
    async fn start(
        gpu: &Device,
        matrix: &Matrix,
        workers: Vec<Vec<impl Searcher>>,
    ) -> Result<Self> {
        let limits = Limits {
            max_requests: CONNECTIONS,
            client_timeout: PATIENCE,
            probe_timeout: PATIENCE,
        };
        let service = Service::start(matrix, workers, slice::from_ref(gpu), limits).await?;
        let listener = server::listen((Ipv4Addr::LOCALHOST, 0).into())?;
        let (running, stopped) = oneshot::channel();
        Ok(Self {
            address: listener.local_addr()?,
            running,
            task: tokio::spawn(service.serve(listener, async {
                let _ = stopped.await;
            })),
        })
    }

    async fn stop(self) -> Result<()> {
        drop(self.running);
        Ok(self.task.await?.drain(PATIENCE).await?)
    }
}
