//! Far more work than the driver's queues hold is accepted at once, and runs in order.

use async_hip::{Out, Shape};
use futures::future::{join_all, try_join_all};

use crate::child::isolated;
use crate::rig::{Rig, SOURCE, assert_all, run};

#[test]
fn a_hundred_thousand_launches_with_copies_and_other_streams_mixed_in_keep_their_order() {
    const LAUNCHES: u32 = 100_000;
    const STRIDE: u32 = 1000;
    run(async |gpu| {
        let (gated, other) = (gpu.stream(), gpu.stream());
        let mut counter = gated.zeros(1).await.unwrap();
        let mut snapshot = other.zeros(1).await.unwrap();
        let gate = gpu.gate(&gated).await;
        let (mut launches, mut snapshots) = (Vec::new(), Vec::new());
        for turn in 0..LAUNCHES {
            let mut stream = &gated;
            if turn % STRIDE == STRIDE - 1 {
                other.copy(&mut snapshot, &counter).detach().unwrap();
                snapshots.push(gated.download(&snapshot));
                stream = &other;
            }
            launches.push(gpu.count(stream, &mut counter, turn));
        }
        assert!(launches.iter().all(|launch| !launch.is_finished()));

        let (results, ()) = tokio::join!(join_all(launches), gate.open());
        assert_eq!(results.into_iter().flatten().count(), LAUNCHES as usize);
        let expected = Vec::from_iter((STRIDE - 1..LAUNCHES).step_by(STRIDE as usize));
        assert_eq!(try_join_all(snapshots).await.unwrap().concat(), expected);
        assert_all(&other, &counter, LAUNCHES).await;
    });
}

#[test]
fn launches_with_4000_bytes_of_arguments_do_not_block() {
    const LAUNCHES: u32 = 3000;
    run(async |gpu| {
        let module = gpu.module(SOURCE).await;
        // SAFETY: one thread uses the first element, if there is one.
        let bulky = unsafe { module.kernel::<(Out<[u32]>, [u32; 1000])>("count_bulky") }.unwrap();
        let stream = gpu.stream();
        let mut counter = stream.zeros(1).await.unwrap();
        let mut launch = |turn| stream.launch(&bulky, Shape::new(1, 1), (&mut counter, [turn; _]));
        launch(0).await.unwrap();

        let gate = gpu.gate(&stream).await;
        gate.reached().await;
        let mut launches = Vec::new();
        for turn in 1..LAUNCHES {
            rest();
            launches.push(launch(turn));
        }
        // A submitter that was stuck in a full queue would hold this up.
        gpu.count_to(3).await;
        gate.open().await;
        try_join_all(launches).await.unwrap();
        assert_all(&stream, &counter, LAUNCHES).await;
    });
}

/// A caller that launches without pause leaves the submitting to another thread. One that rests
/// does it itself, and so is the one at risk.
fn rest() {
    std::thread::sleep(std::time::Duration::from_micros(50));
}

async fn flood_many_gated_streams(gpu: &Rig) {
    const LAUNCHES: u32 = 600;
    let (mut lanes, mut gates) = (Vec::new(), Vec::new());
    for _ in 0..64 {
        let stream = gpu.stream();
        let counter = stream.zeros(1).await.unwrap();
        lanes.push((stream, counter));
    }
    for (stream, _) in &lanes {
        gates.push(gpu.gate(stream).await);
    }
    for turn in 0..LAUNCHES {
        for (stream, counter) in &mut lanes {
            if turn < 20 {
                rest();
            }
            gpu.count(stream, counter, turn).detach().unwrap();
        }
    }
    // All at once, since in the hardware any gate may be queued behind any other.
    join_all(gates.into_iter().map(|gate| gate.open())).await;
    for (stream, counter) in &lanes {
        assert_all(stream, counter, LAUNCHES).await;
    }
}

#[test]
fn sixty_four_gated_streams_fill_up_without_blocking() {
    isolated(|| run(flood_many_gated_streams));
}
