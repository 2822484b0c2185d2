//! The forward pass of `embed` against a plain one on the host, in `f64`. The weights are random,
//! so this needs no download.

#[allow(
    dead_code,
    unused_imports,
    reason = "the example and the benchmark use the rest"
)]
#[path = "../../examples/embed/model/mod.rs"]
mod model;

use std::collections::HashMap;
use std::f64::consts::SQRT_2;

use async_hip::{Backend, Device};
use fastrand::Rng;
use futures::future::try_join_all;
use ndarray::{Array1, Array2, Axis, s};

use model::shapes::MAX_TOKENS;
use model::{Model, VOCABULARY, WIDTH};

const LAYERS: usize = 6;
const HEAD_WIDTH: usize = 32;
const INNER_WIDTH: usize = 1536;

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
}

/// Every tensor is cut from one cycle of random numbers, which is quick in a debug build.
struct Weights {
    cycle: Vec<f32>,
    starts: HashMap<String, usize>,
    rng: Rng,
}

impl Weights {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // The length is prime, so no two rows of a tensor are equal.
        let cycle = (0..65_521).map(|_| (rng.f32() - 0.5) * 0.2).collect();
        let starts = HashMap::new();
        Self { cycle, starts, rng }
    }

    fn values(&mut self, name: &str, len: usize) -> Vec<f32> {
        let start = self.starts.entry(name.to_owned());
        let start = *start.or_insert_with(|| self.rng.usize(..self.cycle.len()));
        let cycles = self.cycle.repeat((start + len).div_ceil(self.cycle.len()));
        let mut values = cycles[start..start + len].to_vec();
        if name.ends_with("LayerNorm.weight") {
            values.iter_mut().for_each(|value| *value += 1.0);
        }
        values
    }

    fn vector(&mut self, name: &str, len: usize) -> Array1<f64> {
        Array1::from(self.values(name, len)).mapv(f64::from)
    }

    fn lookup(&mut self, name: &str, rows: &[usize]) -> Array2<f64> {
        let len = rows.iter().max().unwrap() * WIDTH + WIDTH;
        let table = self.values(&format!("embeddings.{name}_embeddings.weight"), len);
        Array2::from_shape_fn((rows.len(), WIDTH), |(i, j)| {
            table[rows[i] * WIDTH + j].into()
        })
    }

    fn linear(&mut self, name: &str, x: &Array2<f64>, outputs: usize) -> Array2<f64> {
        let matrix = self.vector(&format!("{name}.weight"), outputs * x.ncols());
        let matrix = matrix.into_shape_with_order((outputs, x.ncols())).unwrap();
        x.dot(&matrix.t()) + self.vector(&format!("{name}.bias"), outputs)
    }

    fn layer_norm(&mut self, name: &str, mut x: Array2<f64>) -> Array2<f64> {
        for mut row in x.rows_mut() {
            let (mean, variance) = (row.mean().unwrap(), row.var(0.0));
            row.mapv_inplace(|value| (value - mean) / (variance + 1e-12).sqrt());
        }
        x * self.vector(&format!("{name}.LayerNorm.weight"), WIDTH)
            + self.vector(&format!("{name}.LayerNorm.bias"), WIDTH)
    }
}

fn attention([query, key, value]: [Array2<f64>; 3]) -> Array2<f64> {
    let mut context = Array2::zeros(query.dim());
    for start in (0..WIDTH).step_by(HEAD_WIDTH) {
        let head = s![.., start..start + HEAD_WIDTH];
        let scores = query.slice(head).dot(&key.slice(head).t()) / (HEAD_WIDTH as f64).sqrt();
        let weights = scores.exp();
        let weights = &weights / &weights.sum_axis(Axis(1)).insert_axis(Axis(1));
        context
            .slice_mut(head)
            .assign(&weights.dot(&value.slice(head)));
    }
    context
}

fn embed_on_host(weights: &mut Weights, tokens: &[u32]) -> Array1<f64> {
    let words = Vec::from_iter(tokens.iter().map(|&token| token as usize));
    let sum = weights.lookup("word", &words)
        + weights.lookup("position", &Vec::from_iter(0..tokens.len()))
        + weights.lookup("token_type", &[0]);
    let mut x = weights.layer_norm("embeddings", sum);
    for layer in 0..LAYERS {
        let name = |part: &str| format!("encoder.layer.{layer}.{part}");
        let projections = ["query", "key", "value"]
            .map(|part| weights.linear(&name(&format!("attention.self.{part}")), &x, WIDTH));
        let output = weights.linear(
            &name("attention.output.dense"),
            &attention(projections),
            WIDTH,
        );
        x = weights.layer_norm(&name("attention.output"), x + output);

        let inner = weights.linear(&name("intermediate.dense"), &x, INNER_WIDTH);
        let inner = inner.mapv(|value| 0.5 * value * (1.0 + erf(value / SQRT_2)));
        let output = weights.linear(&name("output.dense"), &inner, WIDTH);
        x = weights.layer_norm(&name("output"), x + output);
    }
    let mean = x.mean_axis(Axis(0)).unwrap();
    &mean / mean.dot(&mean).sqrt()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_device_agrees_with_the_host_on_random_weights() {
    let (device, mut weights) = (Device::best().await.unwrap(), Weights::new(17));
    let model = Model::load(&device, |name, shape| {
        Ok(weights.values(name, shape.iter().product()))
    });
    let model = model.await.unwrap();

    // These lengths leave tiles and warps partly filled.
    let mut rng = Rng::with_seed(18);
    let mut sentences =
        [1, 13, 70].map(|len| Vec::from_iter((0..len).map(|_| rng.u32(..VOCABULARY as u32))));
    sentences[1][..2].copy_from_slice(&[0, VOCABULARY as u32 - 1]);
    let expected = sentences
        .each_ref()
        .map(|tokens| embed_on_host(&mut weights, tokens));

    // Later rounds repeat the launches, so a GPU may run them as graphs. The CPU is too slow for more.
    let rounds = if device.id().backend() == Backend::Cpu {
        1
    } else {
        20
    };
    let embed = async |tokens: Vec<u32>| model.embed(&device.stream(), tokens).await;
    for round in 0..rounds {
        let embeddings = try_join_all(sentences.clone().map(&embed)).await.unwrap();
        for (found, expected) in embeddings.into_iter().zip(&expected) {
            let errors = (Array1::from(found).mapv(f64::from) - expected).abs();
            assert!(
                errors.iter().all(|&error| error <= 1e-5),
                "round {round}: {errors}"
            );
        }
    }
    for tokens in [vec![], vec![0; MAX_TOKENS + 1], vec![VOCABULARY as u32]] {
        assert!(embed(tokens).await.is_err());
    }
}
