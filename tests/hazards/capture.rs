//! Foreign code captures a graph while the library is at work.

use futures::poll;

use crate::child::isolated;
use crate::cuda::{self, Capture, Context};
use crate::rig::{MIB_OF_WORDS, assert_all, filled, on_new_thread, pattern, run, tick};

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_foreign_global_capture_on_nvidia_survives_pending_and_new_work() {
    isolated(|| {
        run(async |gpu| {
            let (gated, free) = (gpu.stream(), gpu.stream());
            let target = filled(&gated, 64, 1).await;
            let mut written = filled(&gated, 64, 2).await;
            let gate = gpu.gate(&gated).await;
            let mut pending = gpu.paint(&gated, &mut written, 3);
            gate.reached().await;

            Context::primary(gpu).make_current();
            let capture = Capture::begin();
            capture.add_fill(&target);

            // The capturing thread launches and checks events, and so does the reactor.
            assert!(poll!(&mut pending).is_pending());
            tick().await;
            gpu.count_to(200).await;
            // Another thread does too, and the pools grow.
            let round_trip = on_new_thread(move || {
                futures::executor::block_on(async {
                    let buffer = free.upload(pattern(3 * MIB_OF_WORDS, 1)).await?;
                    for _ in 0..200 {
                        free.synchronize().await?;
                    }
                    free.download(&buffer).await
                })
            });
            assert!(round_trip.await.unwrap() == pattern(3 * MIB_OF_WORDS, 1));
            gate.open().await;
            pending.await.unwrap();

            capture.add_fill(&target);
            assert_eq!(capture.end(), 2);
            assert!(cuda::is_in_global_capture_mode());
            assert_all(&gated, &written, 3).await;
            assert_all(&gated, &target, 1).await;
        });
    });
}
