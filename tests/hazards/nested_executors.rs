//! Another executor that blocks within a tokio task, where tokio's own yields never come back.

use futures::executor::block_on;

use crate::child::isolated;
use crate::rig::{MIB, run};

/// In a child, since a hang would stop this test's own timer.
#[test]
fn operations_resolve_under_a_block_on_within_tokio() {
    isolated(|| {
        run(async |gpu| {
            let stream = gpu.stream();
            let mut buffer = stream.zeros::<u8>(3 * MIB).await.unwrap();
            let (host, mut back) = (vec![7; 3 * MIB], vec![0; 3 * MIB]);
            block_on(async {
                // More than a task's budget, of operations that wait and of those that do not.
                for _ in 0..300 {
                    stream.ready().await.unwrap();
                    stream
                        .fill(&mut buffer.slice_mut(..4).unwrap(), 1)
                        .await
                        .unwrap();
                    stream.zeros::<u8>(usize::MAX).await.unwrap_err();
                }
                stream.upload_borrowed(&mut buffer, &host).await.unwrap();
                stream.download_borrowed(&buffer, &mut back).await.unwrap();
            });
            assert!(back == host);
        });
    });
}
