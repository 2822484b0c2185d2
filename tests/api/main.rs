//! The public API, on whichever backend is named.

#[path = "../support/mod.rs"]
mod support;

#[tokio::test]
async fn smoke() {
    let gpu = support::device().await;
    gpu.probe().await.unwrap();
    let stream = gpu.stream();
    let gate = gpu.gate(&stream).await;
    let data: Vec<u32> = (0..5_000_000).collect();
    let up = stream.upload(data.clone());
    gate.reached().await;
    assert!(!up.is_finished());
    gate.open().await;
    let mut b = up.await.unwrap();
    assert!(stream.download(&b).await.unwrap() == data);
    stream.upload_borrowed(&mut b, &data).await.unwrap();
    let mut back = vec![0; data.len()];
    stream.download_borrowed(&b, &mut back).await.unwrap();
    assert!(back == data);
}
