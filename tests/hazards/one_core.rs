//! Everything works with the executor and all of the library's threads on one core.

use async_hip::{Device, Polling};
use futures::future::join_all;

use crate::child::isolated;
use crate::rig::{MIB_OF_WORDS, Rig, block_on, in_time, on_new_thread, pattern};
use crate::support;

/// Threads that this one starts later inherit it.
fn pin_to_one_core() {
    // SAFETY: an empty set is all zeros, and the size is the set's own.
    unsafe {
        let mut cores: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu().try_into().unwrap(), &mut cores);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&cores), &cores), 0);
    }
    assert_eq!(std::thread::available_parallelism().unwrap().get(), 1);
}

async fn mixed_work(gpu: &Rig) {
    gpu.count_to(1000).await;
    join_all((0..4).map(|_| gpu.count_to(200))).await;
    let (stream, words) = (gpu.stream(), pattern(5 * MIB_OF_WORDS, 1));
    let buffer = stream.upload(words.clone()).await.unwrap();
    assert!(stream.download(&buffer).await.unwrap() == words);
}

#[test]
fn every_polling_mode_works_on_one_core_without_tokios_timer() {
    isolated(|| {
        pin_to_one_core();
        for polling in [Polling::LowLatency, Polling::Balanced, Polling::LowCpu] {
            block_on(in_time(async {
                let gpu =
                    Rig::new(support::device_with(Device::builder().polling(polling)).await).await;
                on_new_thread(move || {
                    // Any use of the timer, and so of its millisecond floor, would panic here.
                    let timerless = tokio::runtime::Builder::new_current_thread().build();
                    timerless.unwrap().block_on(mixed_work(&gpu));
                })
                .await;
            }));
        }
    });
}
