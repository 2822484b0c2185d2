//! Atomics in each scope, on global and on shared memory.

use async_hip::Shape;

use crate::rig::{Rig, random_words};

const SOURCE: &str = include_str!("../kernels/conformance_atomics.hip");

async fn check_integers(name: &str, blocks: u32) {
    let rig = Rig::new(SOURCE).await;
    let input = random_words(blocks as usize * 100);
    let cells: Vec<u64> = rig.run(name, Shape::new(blocks, 100), &input, 13).await;

    let count = input.len() as u32;
    let fold = |combine: fn(u32, u32) -> u32| input.iter().copied().fold(0, combine);
    let narrow = [
        fold(u32::wrapping_add),
        fold(u32::wrapping_sub),
        fold(|a, b| a.cast_signed().min(b.cast_signed()).cast_unsigned()),
        fold(u32::max),
        fold(|a, b| a | b) & 0xf0f0,
        fold(|a, b| a ^ b),
        count % 7,
        (7 - count % 7) % 7,
    ];
    assert_eq!(cells[..8], narrow.map(u64::from));

    let total: u64 = input.iter().map(|&word| u64::from(word) << 8).sum();
    assert_eq!(cells[8..10], [total, u64::from(fold(u32::max)) << 8]);
    assert_eq!(cells[10] + cells[11], total, "an exchange lost a value");
    assert_eq!(cells[12], 3 * u64::from(count));
}

#[tokio::test]
async fn integer_atomics_lose_no_update() {
    check_integers("integers", 20).await;
}

#[tokio::test]
async fn integer_atomics_work_within_a_block() {
    check_integers("integers_in_block", 1).await;
}

#[tokio::test]
async fn integer_atomics_work_across_the_system() {
    check_integers("integers_in_system", 20).await;
}

#[tokio::test]
async fn floating_point_atomics_lose_no_update() {
    let rig = Rig::new(SOURCE).await;
    let shape = Shape::new(20, 100);
    let cells: Vec<f64> = rig.run("reals", shape, &[0.25_f32; 2000], 3).await;
    let cells = Vec::from_iter(cells.into_iter().map(f64::to_bits));
    let single = |value: f32| u64::from(value.to_bits());
    assert_eq!(cells, [single(500.0), 500_f64.to_bits(), single(1.5)]);
}

#[tokio::test]
async fn atomics_work_on_shared_memory() {
    let rig = Rig::new(SOURCE).await;
    let input = random_words(20 * 128);
    let bins: Vec<u32> = rig.run("histogram", Shape::new(20, 128), &input, 16).await;
    let mut expected = [0; 16];
    for word in input {
        expected[word as usize % 16] += 1;
    }
    assert_eq!(bins, expected);
}
