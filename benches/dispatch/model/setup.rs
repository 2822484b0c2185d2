//! The models, clients and sentences that the cases share.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use async_hip::{Backend, Metrics};
use tokio::sync::{Mutex, OnceCell};

use super::baseline::{Method, RawClient, RawModel, TOKENS, Wait};
use super::example::{Model, kernels};
use super::launches::LONGEST;
use super::load::{Client, Sentences};
use super::ours::Plain;
use crate::Result;
use crate::report::{Row, Samples};
use crate::rig::Rig;

pub const CLIENTS: usize = 64;
pub const ROUNDS: usize = 5;
pub const ROUND: Duration = Duration::from_millis(150);
/// Long enough for the library to build its graphs for all the clients.
pub const WARM_UP: Duration = Duration::from_millis(600);
const RAW_WARM_UP: Duration = Duration::from_millis(50);

pub struct Setup {
    pub plain: Plain,
    #[cfg_attr(not(feature = "cuda-async"), expect(dead_code))]
    pub image: Vec<u8>,
    pub raw_model: RawModel,
    pub raw_clients: Mutex<Vec<RawClient>>,
    /// Of `TOKENS` tokens each.
    pub sentences: Sentences,
    pub mixed_lengths: Sentences,
}

impl Setup {
    pub async fn get(rig: &Rig) -> Result<&'static Self> {
        static SETUP: OnceCell<Setup> = OnceCell::const_new();
        SETUP.get_or_try_init(|| Self::new(rig)).await
    }

    async fn new(rig: &Rig) -> Result<Self> {
        let gpu = rig.gpu.clone();
        let image = gpu.precompile(kernels::source());
        let model = Model::load(&gpu, |name, shape| Ok(random_tensor(name, shape))).await?;
        let image = Vec::from(image.await?);

        let raw = rig.raw.enter();
        let raw_model = RawModel::load(&raw, &image, random_tensor)?;
        let raw_clients = (0..CLIENTS).map(|_| RawClient::new(&raw, &raw_model, is_cuda(rig)));
        let mut raw_clients = raw_clients.collect::<Result<Vec<_>>>()?;
        let mut embed = |tokens: &[u32]| {
            raw_clients[0]
                .embed(&raw, &raw_model, Method::Launches, Wait::Spin, tokens)
                .to_vec()
        };
        Ok(Self {
            sentences: Sentences::random(TOKENS..=TOKENS, &mut embed)?,
            mixed_lengths: Sentences::random(4..=LONGEST, &mut embed)?,
            plain: Plain {
                gpu,
                model: Arc::new(model),
            },
            image,
            raw_model,
            raw_clients: Mutex::new(raw_clients),
        })
    }

    /// Gives a row for each case, which is our rate against that of one raw method.
    pub async fn compare_rates(
        &self,
        rig: &Rig,
        sentences: &Sentences,
        clients: &mut Vec<impl Client>,
        cases: &[(&'static str, Method)],
    ) -> Result<Vec<Row>> {
        let mut raw_clients = self.raw_clients.lock().await;
        let mut raw_rate = |method, length| {
            sentences.raw_rate(
                (&rig.raw, &self.raw_model),
                &mut raw_clients,
                method,
                length,
            )
        };
        sentences.rate(clients, WARM_UP).await?;
        for &(_, method) in cases {
            raw_rate(method, RAW_WARM_UP)?;
        }
        let warm = rig.gpu.metrics();
        let mut samples = Vec::from_iter(cases.iter().map(|_| Samples::default()));
        for _ in 0..ROUNDS {
            let ours = sentences.rate(clients, ROUND).await?;
            for (samples, &(_, method)) in samples.iter_mut().zip(cases) {
                samples.ours.push(ours);
                samples.baseline.push(raw_rate(method, ROUND)?);
            }
        }
        print_graph_counts(rig, cases[0].0, &warm);
        let rows = samples.iter().zip(cases);
        Ok(Vec::from_iter(
            rows.map(|(samples, (case, _))| samples.medians(case, "k/s")),
        ))
    }
}

/// Says how automatic graphs have fared since `warm` was taken.
pub fn print_graph_counts(rig: &Rig, case: &str, warm: &Metrics) {
    let now = rig.gpu.metrics();
    eprintln!(
        "({case}, after its warm-up: {} graph hits, {} misses, {} builds)",
        now.graph_hits - warm.graph_hits,
        now.graph_misses - warm.graph_misses,
        now.graph_builds - warm.graph_builds,
    );
}

pub fn is_cuda(rig: &Rig) -> bool {
    rig.gpu.id().backend() == Backend::Cuda
}

/// Values of about the size that trained weights have. They depend only on the name.
fn random_tensor(name: &str, shape: &[usize]) -> Vec<f32> {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let mut random = fastrand::Rng::with_seed(hasher.finish());
    let mean = if name.ends_with("LayerNorm.weight") {
        1.0
    } else {
        0.0
    };
    let len = shape.iter().product::<usize>();
    Vec::from_iter((0..len).map(|_| mean + 0.16 * (random.f32() - 0.5)))
}
