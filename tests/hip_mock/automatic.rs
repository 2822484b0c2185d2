//! Automatic graphs, which on HIP must be asked for. The mock copies and fills, but runs no kernel.

use async_hip::{Buffer, Device, Kernel, Out, Shape, Stream};

use crate::assertions::{assert_same, noise};
use crate::host_gate::HostGates;
use crate::mock::{self, with_mock};

const BYTES: usize = 256;
/// Otherwise every run would be too long for a graph.
const QUICK_DEVICE: (&str, &str) = ("MOCK_HIP_RECORD_MICROS", "1");

struct Service {
    gates: HostGates,
    stream: Stream,
    kernel: Kernel<(Out<[u32]>, u32)>,
    words: Buffer<u32>,
    input: Buffer<u8>,
    output: Buffer<u8>,
}

impl Service {
    async fn new(gpu: &Device) -> Self {
        let module = gpu.compile(include_str!("../kernels/api.hip")).await;
        let stream = gpu.stream();
        Self {
            gates: HostGates::new().await,
            // SAFETY: the mock runs no kernel.
            kernel: unsafe { module.unwrap().kernel("append") }.unwrap(),
            words: stream.zeros(1).await.unwrap(),
            input: stream.zeros(BYTES).await.unwrap(),
            output: stream.zeros(BYTES).await.unwrap(),
            stream,
        }
    }

    /// One run, in which every node differs from the last time.
    async fn request(&mut self, value: u32) {
        let (stream, number) = (&self.stream, value as usize);
        let (start, sent) = (number % 7, noise(1 + number % 199, value.into()));
        let shape = Shape::new(1 + value % 3, 1 + value % 5).with_shared_bytes(number % 2 * 64);
        let download = self.gates.at_once(stream, || {
            let mut source = self.input.slice_mut(..sent.len()).unwrap();
            drop(stream.upload_into(&mut source, sent.clone()));
            drop(stream.fill(&mut self.output, value as u8));
            let mut target = self.output.slice_mut(start..start + sent.len()).unwrap();
            drop(stream.copy(&mut target, &source));
            // Fewer would stay plain calls on HIP.
            for _ in 0..8 {
                drop(stream.launch(&self.kernel, shape, (&mut self.words, value)));
            }
            stream.download(&self.output)
        });
        let mut expected = vec![value as u8; BYTES];
        expected[start..][..sent.len()].copy_from_slice(&sent);
        assert_same(&download.await.unwrap(), &expected);
        let launch = mock::last_launch();
        assert_eq!(launch.shape, shape);
        assert_eq!(launch.arguments.last_chunk(), Some(&value.to_ne_bytes()));
    }
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn they_are_off_by_default() {
    with_mock(&[QUICK_DEVICE], async {
        let gpu = Device::open("hip:1").await.unwrap();
        let mut service = Service::new(&gpu).await;
        for value in 0..40 {
            service.request(value).await;
        }
        let metrics = gpu.metrics();
        let counts = [
            metrics.graph_hits,
            metrics.graph_misses,
            metrics.graph_builds,
        ];
        assert_eq!(counts, [0; 3]);
        assert_eq!(mock::calls(c"hipGraphLaunch"), 0);
    })
    .await;
}

/// Updates leak on HIP, so a graph takes only so many.
#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn turned_on_they_are_right_and_worn_graphs_are_replaced() {
    with_mock(&[QUICK_DEVICE], async {
        let settings = Device::builder().launch_as_graphs(true);
        let gpu = settings.open("hip:1").await.unwrap();
        let (mut service, mut value) = (Service::new(&gpu).await, 0);
        while gpu.metrics().graph_hits < 400 {
            service.request(value).await;
            value += 1;
        }
        let metrics = gpu.metrics();
        assert!(mock::calls(c"hipGraphLaunch") >= 400);
        assert!(
            metrics.graph_builds > 2 && metrics.graphs <= 2,
            "{metrics:?}"
        );
        assert_eq!(mock::live(c"executables") as u64, metrics.graphs);
    })
    .await;
}
