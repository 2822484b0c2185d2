//! A kernel in the middle of an automatic graph faults the device.

use async_hip::Error;

use crate::latch::Latch;
use crate::rig::run;
use crate::support::child::isolated;
use crate::support::eventually;
use crate::words::Words;

#[test]
fn a_trap_mid_graph_fails_the_run_and_names_the_kernel() {
    isolated(|| {
        run(async |gpu| {
            let (stream, latch) = (&gpu.stream(), Latch::new(gpu).await);
            let mut words = Words::new(stream, 8).await;
            let mut queue = |value| {
                gpu.gates.at_once(stream, || {
                    words.mix_each(gpu, stream, &[0], value);
                    drop(words.mix_latched(gpu, stream, latch));
                    words.mix(gpu, stream, 1, value)
                })
            };
            // The trap is armed only once the kernel is known to be running in a graph.
            let (shut, last) = loop {
                gpu.until_hit(async |value| queue(value).await.unwrap())
                    .await;
                let (before, shut) = (gpu.counts(), latch.shut());
                let last = queue(1);
                shut.reached().await;
                if gpu.counts().misses == before.misses {
                    eventually("it is a hit", || gpu.counts().hits > before.hits).await;
                    break (shut, last);
                }
                shut.open();
                last.await.unwrap();
            };
            let behind = queue(2);
            latch.arm();
            shut.open();

            let first = gpu.failed().await;
            let Error::DeviceFault { kernels, .. } = &first else {
                panic!("{first:?}");
            };
            assert!(kernels.iter().any(|it| it == "mix_latched"), "{first}");
            let refused = words.mix(gpu, stream, 0, 1);
            for launch in [last, behind, refused] {
                assert_eq!(launch.await.unwrap_err().to_string(), first.to_string());
            }
        });
    });
}
