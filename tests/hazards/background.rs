//! Streams that keep sending automatic graphs beside a test, in a process that asks for them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use async_hip::{Device, Kernel, Result, Shape, Stream};
use futures::future::try_join_all;

use crate::support::Fixture;
use crate::support::runner::block_on;

pub const VARIABLE: &str = "ASYNC_HIP_TEST_BACKGROUND";
/// Few, so that they and the test's own streams each get a hardware queue.
const STREAMS: usize = 3;

type Spin = Kernel<(i64,)>;

/// Dropping it stops them.
pub struct Background(Arc<AtomicBool>);

impl Background {
    /// Returns when the run has its graph. `source` has the kernel `spin`.
    pub async fn start_if_asked(gpu: &Fixture, source: &'static str) -> Option<Self> {
        std::env::var_os(VARIABLE)?;
        // SAFETY: it touches no memory.
        let spin: Spin = unsafe { gpu.module(source).await.kernel("spin") }.unwrap();
        teach(gpu, &spin).await;
        let streams = [(); STREAMS].map(|()| gpu.stream());
        let is_over = Arc::new(AtomicBool::new(false));
        let background = Self(is_over.clone());
        let repeat = async move {
            let requests = || try_join_all(streams.iter().map(|it| request(it, &spin)));
            // A test may shut its device down, or fault it.
            while !is_over.load(SeqCst) && requests().await.is_ok() {
                std::thread::sleep(Duration::from_micros(100));
            }
        };
        std::thread::spawn(|| block_on(repeat));
        Some(background)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

async fn request(stream: &Stream, spin: &Spin) -> Result<()> {
    let launch = || stream.launch(spin, Shape::new(1, 1), (0,));
    (0..4).try_for_each(|_| launch().detach())?;
    launch().await
}

/// Gives up on a device that forms no runs, as its settings or its backend may have it.
async fn teach(gpu: &Device, spin: &Spin) {
    let (stream, before) = (gpu.stream(), gpu.metrics());
    for requests in 0.. {
        request(&stream, spin).await.unwrap();
        let now = gpu.metrics();
        let forms_no_runs = requests > 100 && now.graph_misses == before.graph_misses;
        if now.graph_hits > before.graph_hits || forms_no_runs {
            return;
        }
    }
}
