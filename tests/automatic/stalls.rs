//! Neither a miss nor a hit holds up another stream, or its caller.

use std::time::Duration;

use crate::rig::{PLENTY, run};
use crate::words::Words;

#[test]
fn a_new_run_gets_no_graph_while_another_stream_is_gated_and_nobody_waits() {
    run(async |gpu| {
        let [a, b, c] = [(); 3].map(|()| gpu.stream());
        let (mut new, mut known) = (Words::new(&b, 8).await, Words::new(&c, 8).await);
        gpu.until_hit(async |value| known.request(gpu, &c, &[3, 4], value).await)
            .await;

        let gate = gpu.gate(&a).await;
        gate.reached().await;
        let before = gpu.counts();
        for value in 0..3 * PLENTY {
            new.request(gpu, &b, &[0, 1, 2], value).await;
            known.request(gpu, &c, &[3, 4], value).await;
            known.mix(gpu, &c, 5, value).await.unwrap();
        }
        gpu.until_hit(async |value| known.request(gpu, &c, &[3, 4], value).await)
            .await;
        assert_eq!(gpu.counts().builds, before.builds);

        gate.open().await;
        gpu.until_hit(async |value| new.request(gpu, &b, &[0, 1, 2], value).await)
            .await;
        assert!(gpu.counts().builds > before.builds);
    });
}

#[test]
fn a_graph_that_waits_behind_a_gate_is_not_changed_for_another_stream() {
    run(async |gpu| {
        let (gated, free) = (gpu.stream(), gpu.stream());
        let (mut first, mut second) = (Words::new(&gated, 8).await, Words::new(&free, 5).await);
        for _ in 0..3 {
            gpu.until_hit(async |value| second.request(gpu, &free, &[0, 1], value).await)
                .await;
            let gate = gpu.gate(&gated).await;
            let check = gpu.gates.at_once(&gated, || {
                first.mix_each(gpu, &gated, &[0, 1], 1);
                first.check(&gated)
            });
            for value in 2..12 {
                second.request(gpu, &free, &[0, 1], value).await;
            }
            gate.open().await;
            check.await;
        }
    });
}

/// They are more than the driver's queue holds.
#[test]
fn a_flood_of_taught_runs_behind_a_gate_blocks_no_call_and_keeps_its_order() {
    run(async |gpu| {
        let stream = &gpu.stream();
        let mut words = Words::new(stream, 8).await;
        let mut queue = |runs: u32| {
            let gate = gpu.gates.hold(stream);
            for at in 0..runs {
                // Equal arguments let executions share a graph that is in flight.
                words.mix_each(gpu, stream, &[0, 1, 2], at / 600);
                gate.end_run(stream);
            }
            words.check(stream)
        };
        gpu.until_hit(async |_| queue(1).await).await;
        let gate = gpu.gate(stream).await;
        let check = queue(1200);
        tokio::time::sleep(Duration::from_millis(50)).await;
        gate.open().await;
        check.await;
    });
}

#[test]
fn calls_return_while_a_load_holds_the_driver_up() {
    const SOURCE: &str = "__global__ void nothing() {}";
    run(async |gpu| {
        let (gated, stream) = (gpu.stream(), gpu.stream());
        let mut words = Words::new(&stream, 8).await;
        let image = crate::support::image(gpu, SOURCE).await;
        let request = async |value| {
            words.mix_each(gpu, &stream, &[0, 1, 2, 3], value);
            words.check(&stream).await;
        };
        gpu.until(|last, _| last.hits > 0, request).await;

        let gate = gpu.gate(&gated).await;
        gate.reached().await;
        // SAFETY: the image is our own source, compiled.
        let load = unsafe { gpu.load(image) };
        let mut checks = Vec::new();
        for value in 0..PLENTY {
            words.mix_each(gpu, &stream, &[0, 1, 2, 3], value);
            checks.push(words.check(&stream));
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        gate.open().await;
        load.await.unwrap();
        futures::future::join_all(checks).await;
    });
}
