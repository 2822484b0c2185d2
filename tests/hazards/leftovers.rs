//! Borrows that are still lying around, or were forgotten, hold on to nothing.

use std::time::Duration;

use async_hip::Device;
use futures::poll;

use crate::rig::{MIB, run, run_with};

#[test]
fn views_do_not_keep_a_dropped_buffers_memory() {
    run_with(Device::builder().memory_limit(8 * MIB), async |gpu| {
        let stream = gpu.stream();
        let mut buffer = stream.zeros::<u8>(6 * MIB).await.unwrap();
        let _forgotten = std::mem::ManuallyDrop::new(buffer.slice_mut(..4).unwrap());
        let view = buffer.slice(..4).unwrap();
        assert_eq!(stream.download(&view.clone()).await.unwrap(), [0; 4]);
        drop(buffer);
        assert_eq!(stream.zeros::<u8>(6 * MIB).await.unwrap().len(), 6 * MIB);
    });
}

#[test]
fn a_forgotten_borrowed_upload_does_not_keep_its_buffers_memory() {
    run_with(Device::builder().memory_limit(8 * MIB), async |gpu| {
        let (stream, host) = (gpu.stream(), vec![1_u8; 6 * MIB]);
        for polls in 1..6 {
            let mut buffer = stream.zeros::<u8>(6 * MIB).await.unwrap();
            assert_eq!(gpu.memory_usage().device.in_use, 6 * MIB);
            let mut upload = Box::pin(stream.upload_borrowed(&mut buffer, &host));
            for _ in 0..polls {
                assert!(poll!(&mut upload).is_pending());
                stream.synchronize().await.unwrap();
            }
            std::mem::forget(upload);
        }
    });
}

#[test]
fn a_view_of_a_global_does_not_keep_its_module() {
    run(async |gpu| {
        let module = gpu.module("__device__ int pair[2];").await;
        let pair = module.global::<i32>("pair").unwrap();
        let view = pair.slice(..1).unwrap();
        assert_eq!(gpu.stream().download(&view).await.unwrap(), [0]);
        drop(pair);
        module.unload().await.unwrap();
    });
}

#[test]
fn what_cannot_be_withdrawn_says_so() {
    run(async |gpu| {
        let module = gpu.module("__device__ int pair[2];").await;
        let gate = gpu.gate(&gpu.stream()).await;
        let grace = Duration::from_secs(30);
        let operations = [module.unload(), gpu.synchronize(), gpu.shutdown(grace)];
        assert_eq!(operations.each_ref().map(|op| op.abort()), [false; 3]);
        gate.open().await;
        futures::future::try_join_all(operations).await.unwrap();
    });
}
