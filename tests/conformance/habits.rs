//! What sources do because their own toolchain let them.

use std::f64::consts::PI;

use async_hip::Shape;

use crate::rig::{Rig, assert_close, assert_rows, random_words};
use crate::support;

const SOURCE: &str = include_str!("../kernels/conformance_habits.hip");

#[tokio::test]
async fn a_source_may_define_the_fixed_width_types() {
    let rig = Rig::new(SOURCE).await;
    let rows: Vec<[i64; 3]> = rig.rows("own_typedefs", 1, &[-4_i64]).await;
    assert_eq!(rows, [[i64::MAX - 1, -2, -4]]);
}

#[tokio::test]
async fn version_tests_see_a_recent_gpu() {
    let rig = Rig::new(SOURCE).await;
    let rows: Vec<[f32; 2]> = rig.rows("under_a_version_test", 1, &[1_f32, 5.0]).await;
    assert_eq!(rows, [[6.0, 0.0]]);
}

#[tokio::test]
async fn the_toolkits_libraries_are_there() {
    let rig = Rig::new(SOURCE).await;
    let shape = Shape::new(1, 1);
    let output: Vec<f32> = rig.run("library_names", shape, &[3_f32, 4.0], 7).await;
    assert_close(&output, &[PI, 32767.0, 11.0, -2.0, -1.0, 2.0, 5.0], 1e-6);
}

#[tokio::test]
async fn hips_bit_functions_work() {
    let rig = Rig::new(SOURCE).await;
    let words = random_words(32);
    let rows: Vec<[u32; 4]> = rig.rows("hip_bits", 32, &words).await;
    assert_rows(&rows, |thread| {
        let (word, lane) = (words[thread], thread as u32);
        let inserted = word & !0xf00 | (lane & 0xf) << 8;
        [lane, word >> 4 & 0xff, inserted, 2]
    });
}

#[tokio::test]
async fn a_template_may_declare_dynamic_shared_memory() {
    let rig = Rig::new(SOURCE).await;
    let words = random_words(64);
    let shape = Shape::new(1, 64).with_shared_bytes(256);
    let output: Vec<u32> = rig.run("shared_in_a_template", shape, &words, 64).await;
    assert_rows(&output, |thread| words[63 - thread]);
}

#[tokio::test]
async fn a_launch_in_the_source_is_named_as_host_code() {
    let gpu = support::device().await;
    let source = "__global__ void k() {}\nvoid run() { k<<<1, 1>>>(); }";
    let error = gpu.compile(source).await.unwrap_err().to_string();
    assert!(error.contains("`<<<...>>>` is host code"), "{error}");
}
