//! Order that is inferred from buffers, and its absence. A wait that should not be there makes a
//! gate time out.

use async_hip::Shape;

use crate::assertions::assert_same;
use crate::rig::Rig;

#[tokio::test]
async fn a_stream_runs_in_call_order_whoever_polls() {
    let rig = Rig::new().await;
    let mut data = rig.upload(&[0]).await;
    let launches = [1, 2, 3, 4].map(|digit| rig.append_on(&rig.stream.clone(), &mut data, digit));
    for launch in launches.into_iter().rev() {
        launch.await.unwrap();
    }
    assert_eq!(rig.read(&data).await, [1234]);
}

#[tokio::test]
async fn writes_and_reads_on_different_streams_keep_call_order() {
    let rig = Rig::new().await;
    let mut data = rig.upload(&[0]).await;
    let (gated, gate) = rig.gated_stream().await;
    rig.append_on(&gated, &mut data, 1).detach().unwrap();
    let (writer, reader) = (rig.gpu.stream(), rig.gpu.stream());
    let reads = [2, 3, 4].map(|digit| {
        rig.append_on(&writer, &mut data, digit).detach().unwrap();
        reader.download(&data)
    });
    gate.open().await;
    for (read, expected) in reads.into_iter().zip([12, 123, 1234]) {
        assert_eq!(read.await.unwrap(), [expected]);
    }
}

#[tokio::test]
async fn reads_pass_each_other_and_a_write_waits_for_them_all() {
    let rig = Rig::new().await;
    let mut data = rig.upload(&[5]).await;
    let (gated, gate) = rig.gated_stream().await;
    let slow = gated.download(&data);
    assert_eq!(rig.read(&data).await, [5]);
    let write = rig.gpu.stream().fill(&mut data, 6);
    rig.assert_works().await;
    assert!(!write.is_finished());
    gate.open().await;
    assert_eq!(slow.await.unwrap(), [5]);
    assert_eq!(rig.read(&data).await, [6]);
}

#[tokio::test]
async fn disjoint_ranges_do_not_wait_but_one_shared_element_does() {
    let rig = Rig::new().await;
    let mut data = rig.upload(&[1, 2, 3, 4]).await;
    let (gated, gate) = rig.gated_stream().await;
    let (mut front, mut back) = data.split_at_mut(2).unwrap();
    rig.append_on(&gated, &mut front, 7).detach().unwrap();
    rig.append_on(&rig.stream, &mut back, 8).await.unwrap();
    assert_eq!(rig.read(&back).await, [38, 48]);

    let across = rig.stream.download(&data.slice(1..3).unwrap());
    gate.open().await;
    assert_eq!(across.await.unwrap(), [27, 38]);
}

#[tokio::test]
async fn atomic_updates_pass_each_other_and_a_read_waits_for_them_all() {
    let rig = Rig::new().await;
    let counter = rig.upload(&[0]).await;
    let (gated, gate) = rig.gated_stream().await;
    gated
        .launch(&rig.count, Shape::new(1, 30), (&counter,))
        .detach()
        .unwrap();
    rig.stream
        .launch(&rig.count, Shape::new(1, 4), (&counter,))
        .await
        .unwrap();
    let total = rig.stream.download(&counter);
    gate.open().await;
    assert_eq!(total.await.unwrap(), [34]);
}

#[tokio::test]
async fn an_atomic_update_waits_for_an_earlier_read() {
    let rig = Rig::new().await;
    let counter = rig.upload(&[1]).await;
    let (gated, gate) = rig.gated_stream().await;
    let before = gated.download(&counter);
    let update = rig
        .gpu
        .stream()
        .launch(&rig.count, Shape::new(1, 1), (&counter,));
    rig.assert_works().await;
    assert!(!update.is_finished());
    gate.open().await;
    assert_eq!(before.await.unwrap(), [1]);
    assert_eq!(rig.read(&counter).await, [2]);
}

#[tokio::test]
async fn staged_and_borrowed_copies_take_their_place_in_the_order() {
    const LEN: usize = 300_000;
    let rig = Rig::new().await;
    let mut data = rig.stream.zeros::<u32>(LEN).await.unwrap();
    let (gated, gate) = rig.gated_stream().await;
    let other = rig.gpu.stream();
    let first = gated.download(&data);
    other.upload_into(&mut data, vec![1; LEN]).detach().unwrap();
    rig.append_on(&rig.stream, &mut data, 2).detach().unwrap();
    let second = gated.download(&data);
    let threes = vec![3; LEN];
    let (uploaded, ()) = tokio::join!(other.upload_borrowed(&mut data, &threes), gate.open());
    uploaded.unwrap();

    for (read, value) in [(first, 0), (second, 12), (rig.stream.download(&data), 3)] {
        assert_same(&read.await.unwrap(), &vec![value; LEN]);
    }
}

#[tokio::test]
async fn a_borrowed_download_follows_what_was_queued_before_its_first_poll() {
    let rig = Rig::new().await;
    for len in [1, 600_000] {
        let counters = rig.stream.zeros::<u32>(len).await.unwrap();
        let mut host = vec![9; len];
        let (gated, gate) = rig.gated_stream().await;
        let mut download = Box::pin(gated.download_borrowed(&counters, &mut host));
        gated
            .launch(&rig.count, Shape::new(1, 1), (&counters,))
            .detach()
            .unwrap();
        assert!(futures::poll!(&mut download).is_pending());
        gate.open().await;
        download.await.unwrap();
        assert_eq!(host[0], 1);
    }
}
