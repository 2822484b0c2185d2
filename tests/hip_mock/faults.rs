//! On ROCm 7 a fault does not stop copies, so their pinned memory is never used again.

use std::sync::Arc;
use std::time::Duration;

use async_hip::{
    Buffer, Device, Error, HostRange, Out, PinnedBuffer, Routine, Stream, TransferError,
};

use crate::assertions::assert_same;
use crate::mock::{self, with_mock};

pub const ROCM_7: &[(&str, &str)] = &[("MOCK_HIP_VERSION", "70051831")];
pub const ILLEGAL_ADDRESS: i32 = 700;

const SMALL: usize = 4096;
/// What a staging thread moves at a time.
const CHUNK: usize = 1 << 20;

struct Rig {
    gpu: Device,
    stream: Stream,
    /// It has no work, so it does not learn of the fault, and goes on lending what it has cached.
    bystander: Device,
}

async fn with_rig(body: impl AsyncFnOnce(&Rig)) {
    with_mock(ROCM_7, async {
        let open = |name| {
            Device::builder()
                .trim_after(Duration::from_secs(3600))
                .open(name)
        };
        let (gpu, bystander) = (open("hip:1").await.unwrap(), open("hip:0").await.unwrap());
        // The words with which the two have tried each other.
        mock::until(|| mock::live(c"allocations") == 0).await;
        let stream = gpu.stream();
        body(&Rig {
            gpu,
            stream,
            bystander,
        })
        .await;
    })
    .await;
}

impl Rig {
    async fn sevens(&self, len: usize) -> Buffer<u8> {
        let mut buffer = self.stream.zeros(len).await.unwrap();
        self.stream.fill(&mut buffer, 7).await.unwrap();
        buffer
    }

    async fn pinned(&self, value: u8) -> PinnedBuffer<u8> {
        let mut buffer = self.bystander.pinned(SMALL).await.unwrap();
        buffer.fill(value);
        buffer
    }

    /// Asserts that all of the bystander's pinned memory is written off, and that many copies land.
    async fn assert_pinned_is_leaked(&self, copies: usize) {
        let pool = || self.bystander.memory_usage().pinned;
        mock::until(|| pool().in_use == 0).await;
        assert_eq!(pool().cached, 0);
        assert_eq!(mock::land_copies(), copies);
    }

    /// Likewise for staging memory, of which only `spare` bytes were not in flight.
    async fn assert_staging_is_leaked(&self, spare: usize, copies: usize) {
        let pool = || self.gpu.memory_usage().staging;
        mock::until(|| pool().in_use == 0).await;
        assert_eq!(pool().cached, spare);
        assert_eq!(mock::land_copies(), copies);
    }
}

/// Runs `work`, with a fault once that many bytes are on their way to or from the host.
async fn faulting<T>(bytes: usize, work: impl AsyncFnOnce() -> T) -> T {
    mock::hold(true);
    let fault = async {
        mock::until(|| mock::bytes_in_flight() >= bytes).await;
        mock::fault(ILLEGAL_ADDRESS);
    };
    tokio::join!(work(), fault).0
}

#[track_caller]
fn host_of<H>(copied: Result<H, TransferError<H>>) -> H {
    let (error, host) = copied.err().expect("the copy fails").into_parts();
    assert!(matches!(error, Error::DeviceFault { .. }), "{error}");
    host
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_pinned_destination_is_leaked_and_the_error_holds_an_empty_buffer() {
    with_rig(async |rig| {
        let (data, stream) = (rig.sevens(SMALL).await, &rig.stream);
        let (whole, ranged, detached) = tokio::join!(rig.pinned(1), rig.pinned(1), rig.pinned(1));
        let (whole, ranged) = faulting(3 * SMALL - 1, async || {
            stream.download_into(&data, detached).detach().unwrap();
            let ranged = HostRange::new(ranged, 1..).unwrap();
            let ranged = stream.download_into(&data.slice(1..).unwrap(), ranged);
            tokio::join!(stream.download_into(&data, whole), ranged)
        })
        .await;
        assert_eq!(host_of(whole).len(), 0);
        assert_eq!(host_of(ranged).into_inner().len(), 0);
        rig.assert_pinned_is_leaked(3).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn the_rest_of_a_split_destination_stays_the_users() {
    with_rig(async |rig| {
        let (data, mut front) = (rig.sevens(SMALL / 2).await, rig.pinned(1).await);
        let back = front.split_off(SMALL / 2).unwrap();
        let back = faulting(SMALL / 2, async || {
            rig.stream.download_into(&data, back).await
        });
        assert_eq!(host_of(back.await).len(), 0);
        front.fill(2);
        assert_eq!(mock::land_copies(), 1);
        assert_same(&front, &[2; SMALL / 2]);
        drop(front);
        rig.assert_pinned_is_leaked(1).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_pinned_source_goes_back_but_is_never_pooled() {
    with_rig(async |rig| {
        let (mut data, stream) = (rig.sevens(SMALL).await, &rig.stream);
        let (owned, shared, given) = tokio::join!(rig.pinned(1), rig.pinned(2), rig.pinned(3));
        let (owned, shared, given) = faulting(3 * SMALL, async || {
            let owned = stream.upload_into(&mut data, owned);
            let shared = stream.upload_into(&mut data, Arc::new(shared));
            tokio::join!(owned, shared, stream.upload(given))
        })
        .await;
        assert_same(&host_of(owned), &[1; SMALL]);
        assert_same(&host_of(shared), &[2; SMALL]);
        assert_fails!(given, DeviceFault);
        rig.assert_pinned_is_leaked(3).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn pinned_memory_that_the_device_never_had_goes_back_and_is_pooled() {
    with_rig(async |rig| {
        let (data, pinned) = (rig.sevens(SMALL).await, rig.pinned(1).await);
        let pinned = rig.stream.download_into(&data, pinned).await.unwrap();
        mock::fault(ILLEGAL_ADDRESS);
        let pinned = host_of(rig.stream.download_into(&data, pinned).await);
        assert_same(&pinned, &[7; SMALL]);
        drop(pinned);
        assert_eq!(rig.bystander.memory_usage().pinned.cached, SMALL);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_pinned_copy_whose_own_call_returns_the_fault_is_in_flight_too() {
    with_rig(async |rig| {
        let (data, pinned) = (rig.sevens(SMALL).await, rig.pinned(1).await);
        mock::fault_in_next_copy(ILLEGAL_ADDRESS);
        assert_eq!(
            host_of(rig.stream.download_into(&data, pinned).await).len(),
            0
        );
        rig.assert_pinned_is_leaked(1).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn small_pageable_memory_goes_back_and_its_blocks_are_leaked() {
    const BLOCK: usize = 64 << 10;
    with_rig(async |rig| {
        let (mut data, stream) = (rig.sevens(SMALL).await, &rig.stream);
        // The first small copy has the blocks stocked.
        stream.download(&data).await.unwrap();
        let stock = CHUNK + 8 * BLOCK;
        mock::until(|| rig.gpu.memory_usage().staging.cached == stock).await;

        let (down, up, new) = faulting(3 * SMALL, async || {
            let down = stream.download_into(&data, vec![1; SMALL]);
            let up = stream.upload_into(&mut data, vec![2; SMALL]);
            tokio::join!(down, up, stream.download(&data))
        })
        .await;
        let (down, mut up) = (host_of(down), host_of(up));
        assert_fails!(new, DeviceFault);
        assert_same(&up, &[2; SMALL]);
        up.fill(3);
        rig.assert_staging_is_leaked(stock - 3 * BLOCK, 3).await;
        assert_same(&down, &[1; SMALL]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn large_pageable_memory_goes_back_and_its_chunk_is_leaked() {
    with_rig(async |rig| {
        let (data, host) = (rig.sevens(CHUNK).await, vec![1; CHUNK]);
        let copied = faulting(CHUNK, async || rig.stream.download_into(&data, host).await);
        let host = host_of(copied.await);
        rig.assert_staging_is_leaked(0, 1).await;
        assert_same(&host, &vec![1; CHUNK]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_large_pageable_source_may_be_changed_at_once() {
    with_rig(async |rig| {
        let (mut data, host) = (rig.sevens(CHUNK).await, vec![1; CHUNK]);
        let copied = faulting(CHUNK, async || {
            rig.stream.upload_into(&mut data, host).await
        });
        let mut host = host_of(copied.await);
        assert_same(&host, &vec![1; CHUNK]);
        host.fill(2);
        rig.assert_staging_is_leaked(0, 1).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_chunk_whose_own_call_returns_the_fault_is_leaked_by_a_working_device_too() {
    with_rig(async |rig| {
        let (data, cpu) = (rig.sevens(CHUNK).await, Device::open("cpu").await.unwrap());
        let mut into = cpu.stream().zeros(CHUNK).await.unwrap();
        mock::fault_in_next_copy(ILLEGAL_ADDRESS);
        assert_fails!(cpu.stream().copy(&mut into, &data).await, DeviceFault);
        let staging = cpu.memory_usage().staging;
        assert_eq!((staging.in_use, staging.cached), (0, 0));
        assert_eq!(mock::land_copies(), 1);

        cpu.stream().fill(&mut into, 3).await.unwrap();
        assert_same(
            &cpu.stream().download(&into).await.unwrap(),
            &vec![3; CHUNK],
        );
        assert_eq!(mock::land_copies(), 1);
    })
    .await;
}

/// A borrowed copy first waits for its turn, so it cannot start on a device that is held.
async fn check_borrowed(rig: &Rig, is_up: bool) {
    let (mut data, mut host) = (rig.sevens(CHUNK).await, vec![1; CHUNK]);
    mock::fault_in_next_copy(ILLEGAL_ADDRESS);
    let copied = match is_up {
        true => rig.stream.upload_borrowed(&mut data, &host).await,
        false => rig.stream.download_borrowed(&data, &mut host).await,
    };
    assert_fails!(copied, DeviceFault);
    host.fill(2);
    rig.assert_staging_is_leaked(0, 1).await;
    assert_same(&host, &vec![2; CHUNK]);
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_borrowed_source_is_free_at_once_and_its_chunk_is_leaked() {
    with_rig(async |rig| check_borrowed(rig, true).await).await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_borrowed_destination_is_free_at_once_and_its_chunk_is_leaked() {
    with_rig(async |rig| check_borrowed(rig, false).await).await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_closures_copy_leaks_its_chunk() {
    with_rig(async |rig| {
        let mut data = rig.sevens(CHUNK).await;
        let routine = Routine::<(Out<[u8]>,)>::new("never").with_closure("rust", |_| panic!());
        let called = faulting(CHUNK, async || {
            rig.stream.call(&routine, 1, (&mut data,)).await
        });
        assert_fails!(called.await, DeviceFault);
        rig.assert_staging_is_leaked(0, 1).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_scopes_copies_go_as_a_streams_do() {
    with_rig(async |rig| {
        let (from, mut into) = (rig.sevens(SMALL).await, rig.sevens(SMALL).await);
        let (target, source) = tokio::join!(rig.pinned(1), rig.pinned(2));
        let mut children = None;
        let scope = faulting(2 * SMALL, async || {
            let add = async |s: async_hip::Scope| {
                children = Some((
                    s.download_into(&from, target),
                    s.upload_into(&mut into, source),
                ));
                Ok::<_, Error>(())
            };
            rig.gpu.scope(add).await
        });
        assert_fails!(scope.await, DeviceFault);
        let (down, up) = children.unwrap();
        assert_eq!(host_of(down.await).len(), 0);
        assert_same(&host_of(up.await), &[2; SMALL]);
        rig.assert_pinned_is_leaked(2).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_replay_leaks_its_source_and_where_its_downloads_land() {
    with_rig(async |rig| {
        let mut data = rig.sevens(SMALL).await;
        let mut recording = rig.gpu.record();
        recording
            .upload_into(&mut data, rig.pinned(1).await)
            .unwrap();
        recording.download(&data).unwrap();
        let graph = recording.build().await.unwrap();
        let replay = faulting(2 * SMALL, async || rig.stream.replay(&graph).await);
        assert_fails!(replay.await, DeviceFault);
        drop(graph);

        rig.assert_pinned_is_leaked(2).await;
        mock::until(|| rig.gpu.memory_usage().pinned.in_use == 0).await;
        // The graph was built with a second landing, which no copy has had.
        assert!(rig.gpu.memory_usage().pinned.cached <= SMALL);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_peers_buffer_that_a_copy_may_still_write_is_leaked() {
    with_rig(async |rig| {
        let (from, stream) = (rig.sevens(SMALL).await, rig.bystander.stream());
        let mut into = stream.zeros(SMALL).await.unwrap();
        mock::fault_in_next_copy(ILLEGAL_ADDRESS);
        assert_fails!(rig.stream.copy(&mut into, &from).await, DeviceFault);
        drop(into);
        let memory = rig.bystander.memory_usage().device;
        assert_eq!((memory.in_use, memory.cached), (0, 0));
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_parent_is_named_and_the_memory_that_its_queue_is_copied_to_is_leaked() {
    const SOURCE: &str = "#include <async_hip/tasks.h>
        ASYNC_HIP_TASK(culprit, 1, async_hip::Spawner spawner) {}";
    with_rig(async |rig| {
        let module = rig.gpu.compile(SOURCE).await.unwrap();
        // SAFETY: it does nothing.
        let parent = unsafe { module.parent::<()>("culprit") }.unwrap();
        let launch = faulting(1, async || rig.stream.launch_parent(&parent, 1, ()).await);
        let result = launch.await;
        let tasks = rig.gpu.memory_usage().tasks;
        assert_eq!((tasks.in_use, tasks.cached), (0, 0));
        assert_fails!(result, DeviceFault, "hip:1", "culprit");
        assert_eq!(mock::land_copies(), 1);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_reset_of_variables_leaks_the_values_that_it_copies() {
    with_rig(async |rig| {
        let source = "__device__ int table[64] = {1, 2, 3};";
        let module = rig.gpu.compile(source).await.unwrap();
        mock::fault_in_next_copy(ILLEGAL_ADDRESS);
        assert_fails!(rig.stream.reset_globals(&module).await, DeviceFault);
        drop(module);
        // The allocator writes into what is freed, which the mock would notice.
        tokio::time::sleep(Duration::from_millis(100)).await;
        assert_eq!(mock::land_copies(), 1);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_fault_while_two_devices_try_each_other_leaks_the_word_in_flight() {
    with_mock(ROCM_7, async {
        let _first = Device::open("hip:0").await.unwrap();
        mock::fault_in_next_copy(ILLEGAL_ADDRESS);
        assert_fails!(Device::open("hip:1").await, DeviceFault);
        assert_eq!(mock::land_copies(), 1);
    })
    .await;
}
