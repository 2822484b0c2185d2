//! Shuffles, votes, matches and reductions.

use async_hip::Shape;

use crate::rig::{Rig, assert_rows, random_words};

const SOURCE: &str = include_str!("../kernels/conformance_warps.hip");
const THREADS: usize = 128;

/// The mask of the threads in `thread`'s warp of which `holds` is true.
fn ballot(rig: &Rig, thread: usize, holds: impl Fn(usize) -> bool) -> u64 {
    let first = thread - thread % rig.warp_size();
    let lanes = (0..rig.warp_size()).filter(|lane| holds(first + lane));
    lanes.map(|lane| 1 << lane).sum()
}

#[tokio::test]
async fn shuffles_stay_within_their_width() {
    let rig = Rig::new(SOURCE).await;
    for width in [4, 16, rig.warp_size()] {
        // Two dimensions, so that a warp spans several rows.
        let shape = Shape::new(1, (8, 16));
        let rows: Vec<[[u32; 4]; 2]> = rig.run("shuffles", shape, &[width as u32], THREADS).await;
        assert_rows(&rows, |i| {
            let position = i % width;
            let sources = [
                i - position + 35 % width,
                if position >= 3 { i - 3 } else { i },
                if position + 3 < width { i + 3 } else { i },
                i ^ 3,
            ];
            [sources.map(|source| 100 + source as u32); 2]
        });
    }
}

#[tokio::test]
async fn shuffles_carry_every_type() {
    let rig = Rig::new(SOURCE).await;
    let rows = rig.rows("shuffled_types", THREADS, &[0]).await;
    assert_rows(&rows, |i| {
        let other = (i ^ 1) as f64;
        let large = other * (1_u64 << 40) as f64;
        [other + 0.5, other + 1e-9, -large, large, other, other]
    });
}

#[tokio::test]
async fn votes_matches_and_reductions_span_one_warp() {
    let rig = Rig::new(SOURCE).await;
    let input = random_words(THREADS);
    let rows = rig.rows("votes", THREADS, &input).await;
    assert_rows(&rows, |i| {
        let warp = input.chunks(rig.warp_size()).nth(i / rig.warp_size());
        let values = || warp.unwrap().iter().copied();
        let is_first = u64::from(i < rig.warp_size());
        [
            ballot(&rig, i, |other| input[other] & 1 != 0),
            is_first,
            1 - is_first,
            ballot(&rig, i, |other| input[other] & 2 != 0),
            is_first,
            1 - is_first,
            ballot(&rig, i, |other| input[other] % 5 == input[i] % 5),
            1 - is_first,
            values().fold(0, u32::wrapping_add).into(),
            values().min().unwrap().into(),
            values().max().unwrap().into(),
        ]
    });
}

#[tokio::test]
async fn divergent_lanes_shuffle_among_themselves() {
    let rig = Rig::new(SOURCE).await;
    let input = random_words(THREADS);
    let rows = rig.rows("divergence", THREADS, &input).await;
    assert_rows(&rows, |i| {
        let (other, first) = (i ^ 1, i - i % rig.warp_size());
        [u64::from(match other % 2 {
            1 => input[first + 1].wrapping_add(input[other ^ 2]),
            _ => input[first + 4],
        })]
    });
}

#[tokio::test]
async fn a_partial_warp_has_only_the_lanes_that_remain() {
    const STAYING: usize = 71;
    let rig = Rig::new(SOURCE).await;
    let rows: Vec<[u64; 3]> = rig.rows("partial_warp", 75, &[STAYING as u32]).await;
    for (i, &[active, voters, second]) in rows[..STAYING].iter().enumerate() {
        let stayers = ballot(&rig, i, |other| other < STAYING);
        let lane = i % rig.warp_size();
        // A GPU does not promise that all the lanes that remain are active together.
        assert_eq!((active & !stayers, active >> lane & 1), (0, 1));
        assert_eq!((voters, second), (stayers, (i - lane + 1) as u64));
    }
}

#[tokio::test]
async fn syncwarp_orders_shared_memory() {
    let rig = Rig::new(SOURCE).await;
    let input = random_words(THREADS);
    let rows = rig.rows("exchange_in_warp", THREADS, &input).await;
    assert_rows(&rows, |i| [input[i ^ 7]]);
}
