use futures::executor::block_on;

use super::*;
use crate::completion::Op;
use crate::kernel::Packer;
use crate::runtime::{Command, Request};
use crate::{Atomic, Device, Task};

/// `tally[0]` folds the indices in the order of the tasks. Each task adds up what it sees.
const SOURCE: &str = r#"
    #include <async_hip/tasks.h>
    ASYNC_HIP_TASK(visit, 4, unsigned* tally, size_t len, unsigned index) {
        atomicAdd(&tally[1 + index], 1 + blockIdx.x + blockDim.x + gridDim.x);
        if (threadIdx.x == blockDim.x - 1 && blockIdx.x == 0) {
            atomicExch(tally, atomicAdd(tally, 0) * 31 + index);
        }
    }"#;

/// Runs all of the tasks but the second.
async fn check(device: &Device, task: &Task<(Atomic<[u32]>, u32)>, counts: &[u32], order: Order) {
    let stream = device.stream();
    let tally = stream.zeros::<u32>(1 + counts.len()).await.unwrap();
    let mut table = Table::new(task.code.clone());
    for (index, &threads) in (0..).zip(counts) {
        let mut packer = Packer::new(task.code.function());
        let threads = task.prepare(threads as usize, (&tally, index), &mut packer);
        table.push(threads.unwrap(), &packer.bytes);
    }
    let bytes = table.pinned_bytes(order);
    table.retain(|index| index != 1);
    assert!(table.pinned_bytes(order) <= bytes);
    assert!(order == Order::InOrder || table.launches(order) <= 64);
    let mut pinned = device.pinned::<u8>(bytes).await.unwrap();
    let address = pinned.as_mut_ptr().expose_provenance();
    // SAFETY: this function keeps the module and the memory until the operation has finished.
    let launch = Command::call(None, move |driver, stream| unsafe {
        table.launch(order, address, driver, stream)
    });
    let launched = Op::new(stream.enqueue(Request::default(), launch), ());
    launched.await.unwrap();

    let (mut folded, mut expected) = (0_u32, vec![0; counts.len()]);
    for (index, &count) in (0..).zip(counts).filter(|&(i, &n)| i != 1 && n > 0) {
        let (threads, blocks) = (count.min(4), count.div_ceil(4));
        expected[index as usize] = (0..blocks)
            .map(|b| threads * (1 + b + threads + blocks))
            .sum();
        folded = folded.wrapping_mul(31).wrapping_add(index);
    }
    let tally = stream.download(&tally).await.unwrap();
    assert_eq!(tally[1..], expected);
    assert!(order == Order::SideBySide || tally[0] == folded);
}

#[test]
fn every_block_of_every_mix_of_counts_runs_once() {
    let mixes = [
        vec![],
        vec![0],
        vec![3],
        vec![4, 4, 4],
        vec![9, 1, 2, 0],
        vec![3; 500],
        vec![10; 100],
        Vec::from_iter((0..300).map(|i| 1 + i / 10 % 4)),
        Vec::from_iter((0..300).map(|i| i % 11)),
        Vec::from_iter((0..300).map(|i| i * 7 % 200)),
        Vec::from_iter((0..80).map(|i| i % 2 * 4100 + i)),
    ];
    block_on(async {
        let device = Device::best().await.unwrap();
        let module = device.compile(SOURCE).await.unwrap();
        assert!(module.kernel_names().is_empty() && module.global_names().is_empty());
        // SAFETY: `check` gives each task an index within `tally`.
        let task = unsafe { module.task("visit") }.unwrap();
        assert!(task.code.may_stall());
        for counts in &mixes {
            check(&device, &task, counts, Order::SideBySide).await;
            check(&device, &task, counts, Order::InOrder).await;
        }
        assert!(!task.code.may_stall());
    });
}
