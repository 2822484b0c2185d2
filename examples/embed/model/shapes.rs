//! The model's dimensions, and the launch shape that each kernel needs.

use async_hip::Shape;
use bytemuck::{Pod, Zeroable};

/// The number of floats in an embedding.
pub const WIDTH: usize = 384;
pub const INNER_WIDTH: usize = 1536;
pub const HEADS: usize = 12;
pub const LAYERS: usize = 6;
pub const VOCABULARY: usize = 30_522;
/// The number of positions that the model has weights for.
pub const MAX_TOKENS: usize = 512;

/// The kernels' `float4`. A slice of these is always aligned for their 16-byte loads.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Float4([f32; 4]);

/// The number of `Float4`s in one token's row.
pub const ROW: usize = WIDTH / 4;
pub const INNER_ROW: usize = INNER_WIDTH / 4;

pub fn look_up(tokens: usize) -> Shape {
    Shape::new(tokens, ROW)
}

pub fn layer_norm(tokens: usize) -> Shape {
    Shape::new(tokens, 32)
}

/// `columns` is the width of the output, in floats.
pub fn linear(tokens: usize, columns: usize) -> Shape {
    Shape::new((columns / 16, tokens.div_ceil(16)), 128)
}

pub fn attention_scores(tokens: usize) -> Shape {
    Shape::new((tokens.div_ceil(16), tokens.div_ceil(16), HEADS), 64)
}

pub fn softmax(tokens: usize) -> Shape {
    Shape::new(HEADS * tokens / 4, 64)
}

pub fn attention_context(tokens: usize) -> Shape {
    Shape::new((tokens.div_ceil(16), HEADS), 128)
}

pub fn gelu(tokens: usize) -> Shape {
    Shape::new(tokens * INNER_ROW / 128, 128)
}

pub fn mean_pool() -> Shape {
    Shape::new(1, ROW)
}

pub fn normalize() -> Shape {
    Shape::new(1, 32)
}
