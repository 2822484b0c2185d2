//! The model's tensors, under their names in its safetensors file.

use super::shapes::{INNER_WIDTH, LAYERS, MAX_TOKENS, VOCABULARY, WIDTH};

/// `T` is what holds one tensor.
pub struct Weights<T> {
    pub words: T,
    pub positions: T,
    pub token_types: T,
    pub embedding_norm: Affine<T>,
    pub layers: Vec<Layer<T>>,
}

pub struct Layer<T> {
    pub query: Affine<T>,
    pub key: Affine<T>,
    pub value: Affine<T>,
    pub attention_output: Affine<T>,
    pub attention_norm: Affine<T>,
    pub intermediate: Affine<T>,
    pub output: Affine<T>,
    pub output_norm: Affine<T>,
}

/// The parameters of a linear layer or a layer norm.
pub struct Affine<T> {
    pub weight: T,
    pub bias: T,
}

impl<T> Weights<T> {
    /// Calls `tensor` with the name and the shape of each tensor.
    pub fn load<E>(mut tensor: impl FnMut(&str, &[usize]) -> Result<T, E>) -> Result<Self, E> {
        let mut table = |name, rows| {
            tensor(
                &format!("embeddings.{name}_embeddings.weight"),
                &[rows, WIDTH],
            )
        };
        let words = table("word", VOCABULARY)?;
        let positions = table("position", MAX_TOKENS)?;
        let token_types = table("token_type", 2)?;

        let mut affine = |name: &str, shape: &[usize]| -> Result<_, E> {
            Ok(Affine {
                weight: tensor(&format!("{name}.weight"), shape)?,
                bias: tensor(&format!("{name}.bias"), &shape[..1])?,
            })
        };
        let embedding_norm = affine("embeddings.LayerNorm", &[WIDTH])?;
        let layers = (0..LAYERS).map(|layer| {
            let mut part =
                |name, shape: &[usize]| affine(&format!("encoder.layer.{layer}.{name}"), shape);
            Ok(Layer {
                query: part("attention.self.query", &[WIDTH, WIDTH])?,
                key: part("attention.self.key", &[WIDTH, WIDTH])?,
                value: part("attention.self.value", &[WIDTH, WIDTH])?,
                attention_output: part("attention.output.dense", &[WIDTH, WIDTH])?,
                attention_norm: part("attention.output.LayerNorm", &[WIDTH])?,
                intermediate: part("intermediate.dense", &[INNER_WIDTH, WIDTH])?,
                output: part("output.dense", &[WIDTH, INNER_WIDTH])?,
                output_norm: part("output.LayerNorm", &[WIDTH])?,
            })
        });
        Ok(Self {
            words,
            positions,
            token_types,
            embedding_norm,
            layers: layers.collect::<Result<_, E>>()?,
        })
    }
}
