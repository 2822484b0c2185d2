//! The example's forward pass again, as a list of raw launches on memory that is allocated once.

use super::example::shapes::{self, Float4, HEADS, INNER_ROW, ROW, WIDTH};
use super::example::weights::{Affine, Weights};
use crate::raw::{Entered, RawLaunch, RawMemory};

pub const KERNEL_NAMES: [&str; 10] = [
    "look_up",
    "layer_norm",
    "linear_narrow",
    "linear_wide",
    "attention_scores",
    "softmax",
    "attention_context",
    "gelu",
    "mean_pool",
    "normalize",
];

/// In the order of `KERNEL_NAMES`.
#[derive(Clone, Copy)]
enum Kernel {
    LookUp,
    LayerNorm,
    LinearNarrow,
    LinearWide,
    AttentionScores,
    Softmax,
    AttentionContext,
    Gelu,
    MeanPool,
    Normalize,
}

/// The most tokens that a sentence of the benchmark has.
pub const LONGEST: usize = 128;

/// The device memory of one request.
pub struct Activations {
    pub ids: RawMemory,
    rows: [RawMemory; 7],
    scores: RawMemory,
    inner: RawMemory,
    mean: RawMemory,
    pub embedding: RawMemory,
}

/// The two arguments that stand for a slice.
type Slice = [u64; 2];

fn slice(memory: RawMemory, len: usize) -> Slice {
    [memory.address(), len as u64]
}

fn whole(memory: RawMemory) -> Slice {
    slice(memory, memory.bytes() / size_of::<Float4>())
}

impl Activations {
    pub fn allocate(raw: &Entered<'_>) -> Self {
        let words = |count| raw.allocate(4 * count);
        Self {
            ids: words(LONGEST),
            rows: std::array::from_fn(|_| words(LONGEST * WIDTH)),
            scores: words(HEADS * LONGEST * LONGEST),
            inner: words(LONGEST * shapes::INNER_WIDTH),
            mean: words(WIDTH),
            embedding: words(WIDTH),
        }
    }

    /// The launches that turn `ids` into `embedding`. Each suits its kernel, and stays within its
    /// memory.
    pub fn forward(&self, weights: &Weights<RawMemory>, tokens: usize) -> Vec<RawLaunch> {
        assert!((1..=LONGEST).contains(&tokens));
        let [hidden, attended, projected, queries, keys, values, context] =
            self.rows.map(|memory| slice(memory, tokens * ROW));
        let scores = slice(self.scores, HEADS * tokens * tokens);
        let (inner, mean) = (slice(self.inner, tokens * INNER_ROW), whole(self.mean));

        let launch = |kernel: Kernel, shape, slices: &[Slice]| {
            RawLaunch::new(kernel as usize, shape, slices.as_flattened())
        };
        let linear = |layer: &Affine<RawMemory>, input, output| {
            let columns = layer.bias.bytes() / size_of::<f32>();
            let kernel = if input == inner {
                Kernel::LinearWide
            } else {
                Kernel::LinearNarrow
            };
            let shape = shapes::linear(tokens, columns);
            launch(
                kernel,
                shape,
                &[input, whole(layer.weight), whole(layer.bias), output],
            )
        };
        let layer_norm = |norm: &Affine<RawMemory>, input, residual, output| {
            let slices = [
                input,
                residual,
                whole(norm.weight),
                whole(norm.bias),
                output,
            ];
            launch(Kernel::LayerNorm, shapes::layer_norm(tokens), &slices)
        };

        let [words, positions, types] =
            [weights.words, weights.positions, weights.token_types].map(whole);
        let slices = [slice(self.ids, tokens), words, positions, types, projected];
        let softmax = [scores[0], scores[1], tokens as u64];
        let mut launches = Vec::with_capacity(4 + 12 * weights.layers.len());
        launches.extend([
            launch(Kernel::LookUp, shapes::look_up(tokens), &slices),
            layer_norm(&weights.embedding_norm, projected, [0, 0], hidden),
        ]);
        for layer in &weights.layers {
            launches.extend([
                linear(&layer.query, hidden, queries),
                linear(&layer.key, hidden, keys),
                linear(&layer.value, hidden, values),
                launch(
                    Kernel::AttentionScores,
                    shapes::attention_scores(tokens),
                    &[queries, keys, scores],
                ),
                RawLaunch::new(Kernel::Softmax as usize, shapes::softmax(tokens), &softmax),
                launch(
                    Kernel::AttentionContext,
                    shapes::attention_context(tokens),
                    &[scores, values, context],
                ),
                linear(&layer.attention_output, context, projected),
                layer_norm(&layer.attention_norm, projected, hidden, attended),
                linear(&layer.intermediate, attended, inner),
                launch(Kernel::Gelu, shapes::gelu(tokens), &[inner]),
                linear(&layer.output, inner, projected),
                layer_norm(&layer.output_norm, projected, attended, hidden),
            ]);
        }
        let embedding = slice(self.embedding, WIDTH);
        launches.extend([
            launch(Kernel::MeanPool, shapes::mean_pool(), &[hidden, mean]),
            launch(Kernel::Normalize, shapes::normalize(), &[mean, embedding]),
        ]);
        launches
    }
}
