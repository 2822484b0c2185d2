//! Filling with elements of any size, at any offset.

use std::fmt::Debug;

use async_hip::Stream;
use bytemuck::Pod;

use crate::assertions::assert_same;
use crate::support;

/// Fills ranges of several lengths from odd offsets, and checks their neighbours too.
async fn check<T: Pod + Send + Sync + PartialEq + Debug>(stream: &Stream, value: T) {
    for (start, len) in [(0, 1), (1, 1), (1, 2), (3, 7), (5, 64), (7, 4099)] {
        let mut buffer = stream.zeros::<T>(start + len + 3).await.unwrap();
        let mut expected = vec![T::zeroed(); buffer.len()];
        let range = start..start + len;
        stream
            .fill(&mut buffer.slice_mut(range.clone()).unwrap(), value)
            .await
            .unwrap();
        expected[range].fill(value);
        assert_same(&stream.download(&buffer).await.unwrap(), &expected);
    }
}

fn distinct<const N: usize>() -> [u8; N] {
    std::array::from_fn(|i| (i % 251) as u8 + 1)
}

#[tokio::test]
async fn numbers_fill_exactly_their_range() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    check(&stream, 0xa1_u8).await;
    check(&stream, 0xa1b2_u16).await;
    check(&stream, -1.5_f32).await;
    check(&stream, std::f64::consts::PI).await;
    check(&stream, u128::from_le_bytes(distinct())).await;
}

#[tokio::test]
async fn elements_of_odd_sizes_fill_exactly_their_range() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    check(&stream, distinct::<2>()).await;
    check(&stream, distinct::<3>()).await;
    check(&stream, distinct::<6>()).await;
    check(&stream, distinct::<12>()).await;
    check(&stream, distinct::<136>()).await;
}

#[tokio::test]
async fn elements_that_repeat_a_short_pattern_fill_exactly_their_range() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    check(&stream, [7_u8; 3]).await;
    check(&stream, [0x0102_u16; 3]).await;
    check(&stream, [0x0102_0304_u32; 34]).await;
    check(&stream, [1_u8, 2, 1]).await;
}

#[tokio::test]
async fn an_element_of_more_words_than_a_drivers_queue_holds_fills_its_range() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    let mut buffer = stream.zeros(3).await.unwrap();
    let value = distinct::<1501>();
    stream.fill(&mut buffer, value).await.unwrap();
    assert_same(&stream.download(&buffer).await.unwrap(), &[value; 3]);
}
