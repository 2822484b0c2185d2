//! Cooperative groups.

use async_hip::Shape;

use crate::rig::{Rig, assert_rows, random_words};

const SOURCE: &str = include_str!("../kernels/conformance_groups.hip");

fn small_numbers() -> Vec<u32> {
    random_words(128).iter().map(|word| word % 1000).collect()
}

#[tokio::test]
async fn blocks_and_tiles_serve_as_generic_groups() {
    let rig = Rig::new(SOURCE).await;
    let input = small_numbers();
    let shape = Shape::new(1, (16, 8));
    let sums: Vec<u32> = rig.run("groups_of_any_kind", shape, &input, 9).await;
    assert_eq!(sums[0], input.iter().sum::<u32>());
    assert_rows(&sums[1..], |tile| input[16 * tile..][..16].iter().sum());
}

#[tokio::test]
async fn tiles_shuffle_vote_and_reduce() {
    let rig = Rig::new(SOURCE).await;
    let input = small_numbers();
    let rows = rig.rows("tiles", 128, &input).await;
    assert_rows(&rows, |i| {
        let (number, rank) = (i / 8, i % 8);
        let tile = &input[8 * number..][..8];
        [
            rank as u32,
            number as u32,
            16,
            tile[2],
            tile[rank.saturating_sub(1)],
            tile[(rank + 1).min(7)],
            tile[rank ^ 5],
            (0..8).map(|rank| (tile[rank] & 1) << rank).sum(),
            u32::from(number == 1),
            u32::from(number != 1),
            tile.iter().sum(),
            *tile.iter().max().unwrap(),
        ]
    });
}
