//! `search_service`'s searcher, whose pinned memory a fault on ROCm 7 keeps.

#[allow(dead_code, unused_imports, reason = "only the searcher runs here")]
#[path = "../../examples/search_service/service/mod.rs"]
mod service;

use async_hip::{Device, Error};
use service::batcher::Searcher;
use service::layout::{MAX_BATCH, MAX_K};
use service::query::Query;
use service::{Matrix, shard};

use crate::faults::{ILLEGAL_ADDRESS, ROCM_7};
use crate::mock::{self, with_mock};

fn batch(len: usize) -> Vec<Query> {
    let query = |_| Query {
        vector: vec![1.0; 3],
        k: MAX_K,
    };
    (0..len).map(query).collect()
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_searcher_that_has_lost_part_of_its_buffer_fails_every_batch_with_the_fault() {
    with_mock(ROCM_7, async {
        let gpus = [Device::open("hip").await.unwrap()];
        let matrix = Matrix::generate(150, 3, 1).unwrap();
        let mut searcher = shard::load(&gpus, &matrix)
            .await
            .unwrap()
            .remove(0)
            .remove(0);
        let mut assert_faults = async |len| {
            let error = searcher.search(&batch(len)).await.err().unwrap();
            let error = error.downcast::<Error>().unwrap();
            assert!(matches!(*error, Error::DeviceFault { .. }), "{error}");
        };

        mock::hold(true);
        let downloads = mock::calls(c"hipMemcpyDtoHAsync");
        tokio::join!(assert_faults(2), async {
            mock::until(|| mock::calls(c"hipMemcpyDtoHAsync") > downloads).await;
            mock::fault(ILLEGAL_ADDRESS);
        });
        assert_eq!(mock::land_copies(), 2);
        // What is left of the buffer has room for some of these, and not for others.
        for len in [1, MAX_BATCH, MAX_BATCH - 2, MAX_BATCH - 1] {
            assert_faults(len).await;
        }
    })
    .await;
}
