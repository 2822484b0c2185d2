//! The service within this process, on devices that can be held up and made to fail.

use std::net::SocketAddr;
use std::time::Duration;

use async_hip::testing::{Call, Gate, SimulatedDevice};
use async_hip::{Device, Stream};
use fastrand::Rng;
use ndarray::Array2;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::client::{Client, await_metric, get, metric, search};
use super::process::ANY_PORT;
use super::reference::{assert_exact, best, whole_matrix, whole_vector};
use super::service::batcher::WORKERS;
use super::service::{Limits, Matrix, Service, server, shard};

const QUERY: [f32; 3] = [1.0, -2.0, 3.0];
const LONG: Duration = Duration::from_secs(120);

struct Rig {
    address: SocketAddr,
    matrix: Array2<f32>,
    gpus: [SimulatedDevice; 2],
    /// Each worker's, on the first device.
    streams: Vec<Stream>,
    stop: oneshot::Sender<()>,
    server: JoinHandle<server::Connections>,
    runtime: Runtime,
}

impl Rig {
    fn new(max_requests: usize, probe_timeout: Duration) -> Self {
        let (runtime, matrix) = (Runtime::new().unwrap(), whole_matrix(150, 3));
        let open = |()| runtime.block_on(SimulatedDevice::open(Device::builder()));
        let gpus = [(); 2].map(open).map(Result::unwrap);
        let devices = gpus.each_ref().map(|gpu| Device::clone(gpu));
        let own = Matrix::new(matrix.iter().copied().collect(), 150, 3).unwrap();
        let workers = runtime.block_on(shard::load(&devices, &own)).unwrap();
        let streams = workers
            .iter()
            .map(|worker| worker[0].stream.clone())
            .collect();
        let limits = Limits {
            max_requests,
            client_timeout: LONG,
            probe_timeout,
        };
        let service = runtime.block_on(Service::start(&own, workers, &devices, limits));

        let listener = runtime.block_on(async { server::listen(ANY_PORT[1].parse().unwrap()) });
        let (listener, (stop, stopped)) = (listener.unwrap(), oneshot::channel());
        let stopped = async { stopped.await.unwrap_or_default() };
        Self {
            address: listener.local_addr().unwrap(),
            server: runtime.spawn(service.unwrap().serve(listener, stopped)),
            matrix,
            gpus,
            streams,
            stop,
            runtime,
        }
    }

    /// Gives every worker a batch of one, which stands behind a gate.
    fn hold_up_workers(&self) -> (Vec<Gate>, Vec<Client>) {
        let gate = |stream| self.gpus[0].gate(stream).unwrap();
        let gates = self.streams.iter().map(gate).collect();
        let before = metric(self.address, "search_batches_total");
        let clients = (1..=WORKERS as u64).map(|count| {
            let client = Client::saying(self.address, &search(&QUERY, 5));
            await_metric(self.address, "search_batches_total", before + count);
            client
        });
        (gates, clients.collect())
    }

    fn assert_answered(&self, clients: Vec<Client>) {
        for mut client in clients {
            assert_eq!(client.receive().hits(), best(&self.matrix, &QUERY, 5));
        }
    }

    fn launches(&self) -> usize {
        self.gpus[0].kernel_launches()
    }
}

#[test]
fn waiting_queries_share_batches_and_allocate_nothing() {
    let rig = Rig::new(1_000, LONG);
    let allocations = || rig.gpus.each_ref().map(|gpu| gpu.driver_allocations());
    let before = allocations();
    let (gates, first) = rig.hold_up_workers();
    let mut random = Rng::with_seed(2);
    let waiting = Vec::from_iter((0..300).map(|i| {
        let (query, k) = (whole_vector(&mut random, 3), 1 + i % 100);
        (Client::saying(rig.address, &search(&query, k)), query, k)
    }));
    await_metric(rig.address, "search_under_way", 302);

    drop(gates);
    rig.assert_answered(first);
    for (mut client, query, k) in waiting {
        assert_eq!(client.receive().hits(), best(&rig.matrix, &query, k));
    }
    // Two would do, but the last few may have had a permit before they were in the queue.
    assert!(metric(rig.address, "search_batches_total") < 20);
    assert_eq!(allocations(), before);
}

#[test]
fn a_query_whose_client_has_hung_up_is_not_computed() {
    let rig = Rig::new(100, LONG);
    let launches = rig.launches();
    let (gates, first) = rig.hold_up_workers();
    let quitters = [(); 20].map(|()| Client::saying(rig.address, &search(&QUERY, 5)));
    await_metric(rig.address, "search_under_way", 22);
    quitters.into_iter().for_each(Client::hang_up);

    drop(gates);
    rig.assert_answered(first);
    await_metric(rig.address, "search_under_way", 0);
    assert_eq!(metric(rig.address, "search_batched_total"), 2);
    assert_eq!(rig.launches() - launches, 2 * WORKERS);
    // One that was still being read never reached the queue.
    assert!((1..=20).contains(&metric(rig.address, "search_skipped_total")));
}

#[test]
fn a_busy_device_means_overload_even_if_its_clients_have_gone() {
    let rig = Rig::new(WORKERS, LONG);
    let (gates, first) = rig.hold_up_workers();
    first.into_iter().for_each(Client::hang_up);
    let refused = Client::connect(rig.address).ask(&search(&QUERY, 5));
    refused.assert_refused(503, "overloaded");

    drop(gates);
    await_metric(rig.address, "search_under_way", 0);
    assert_exact(&mut Client::connect(rig.address), &rig.matrix, &QUERY, 5);
}

#[test]
fn a_drain_waits_for_batches_on_the_device() {
    let rig = Rig::new(100, LONG);
    let mut idle = Client::connect(rig.address);
    let (gates, first) = rig.hold_up_workers();
    rig.stop.send(()).unwrap();
    let connections = rig.runtime.block_on(rig.server).unwrap();
    let drained = rig.runtime.spawn(connections.drain(LONG));
    idle.expect_end();
    assert!(!drained.is_finished());

    drop(gates);
    for mut client in first {
        assert_eq!(client.receive().hits(), best(&rig.matrix, &QUERY, 5));
    }
    assert_eq!(rig.runtime.block_on(drained).unwrap(), Ok(()));
}

#[test]
fn a_fault_fails_health_and_every_search() {
    let rig = Rig::new(100, LONG);
    assert_eq!(get(rig.address, "/healthz").status, 200);
    let (_gates, mut clients) = rig.hold_up_workers();
    rig.gpus[0].fault("overheated");

    get(rig.address, "/healthz").assert_refused(503, "overheated");
    clients.push(Client::saying(rig.address, &search(&QUERY, 5)));
    for mut client in clients {
        client.receive().assert_refused(500, "overheated");
    }
    assert_eq!(
        metric(rig.address, r#"search_responses_total{outcome="failed"}"#),
        3
    );
}

#[test]
fn a_device_that_keeps_the_results_memory_fails_every_search() {
    let rig = Rig::new(100, LONG);
    let (_gates, clients) = rig.hold_up_workers();
    while rig.gpus[0].metrics().backlog > 0 {
        std::thread::yield_now();
    }
    // A late submission may take one of them from the query.
    (0..100).for_each(|_| rig.gpus[0].fail_next(Call::Bind));
    for mut client in clients {
        client.receive().assert_refused(500, "Bind");
    }
    for _ in 0..2 * WORKERS {
        let mut client = Client::saying(rig.address, &search(&QUERY, 5));
        client.receive().assert_refused(500, "Bind");
    }
}

#[test]
fn a_hung_device_fails_health() {
    let rig = Rig::new(100, Duration::from_millis(200));
    let gpu = &rig.gpus[0];
    let _gate = gpu.gate(&rig.streams[0]).unwrap();
    // A load waits for the gate, and holds up all other work meanwhile.
    let _loading = gpu.compile("__global__ void nothing() {}");
    let start = std::time::Instant::now();
    loop {
        let response = get(rig.address, "/healthz");
        if response.status != 200 {
            return response.assert_refused(503, "did not answer within 200ms");
        }
        assert!(start.elapsed() < LONG, "it stays healthy");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_lesser_error_fails_only_its_own_batch() {
    let rig = Rig::new(100, LONG);
    let mut client = Client::connect(rig.address);
    for (call, gpu) in [(Call::Launch, 0), (Call::Copy, 1), (Call::Copy, 0)] {
        rig.gpus[gpu].fail_next(call);
        assert_eq!(client.ask(&search(&[3.0, 2.0, 1.0], 5)).status, 500);
        for _ in 0..WORKERS {
            assert_exact(&mut client, &rig.matrix, &QUERY, 100);
        }
    }
}
