//! Kernels in the manner of CUDA projects.

use async_hip::Shape;
use half::f16;

use crate::rig::{Rig, assert_close, random_words};

const SOURCE: &str = include_str!("../kernels/conformance_ported.hip");

#[tokio::test]
async fn a_sources_own_vector_operators_win() {
    let rig = Rig::new(SOURCE).await;
    let input = [[1_f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let rows: Vec<[f32; 3]> = rig.rows("own_operators", 1, &input).await;
    assert_eq!(rows, [[98.0, 8.0, 0.0]]);
}

#[tokio::test]
async fn softmax_reduces_with_shuffles_and_shared_memory() {
    const COLUMNS: usize = 300;
    let rig = Rig::new(SOURCE).await;
    let logit = |word: u32| (word % 1000) as f32 / 100.0;
    let input: Vec<f32> = random_words(4 * COLUMNS).into_iter().map(logit).collect();
    let shape = Shape::new(4, 128);
    let output: Vec<f32> = rig.run("softmax", shape, &input, input.len()).await;
    for (row, logits) in output.chunks(COLUMNS).zip(input.chunks(COLUMNS)) {
        let weights = || logits.iter().map(|&logit| f64::from(logit).exp());
        let total: f64 = weights().sum();
        let expected: Vec<f64> = weights().map(|weight| weight / total).collect();
        assert_close(row, &expected, 1e-6);
    }
}

#[tokio::test]
async fn structs_hold_halves() {
    let rig = Rig::new(SOURCE).await;
    let [low, high] = f16::from_f32(0.5).to_le_bytes().map(u8::cast_signed);
    let block = [low, high, -128, -1, 0, 1, 2, 127];
    let output: Vec<f32> = rig.run("dequantize", Shape::new(1, 6), &block, 6).await;
    assert_eq!(output, [-64.0, -0.5, 0.0, 0.5, 1.0, 63.5]);
}
