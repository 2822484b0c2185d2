//! Allocations, copies and fills.

use super::assert_mentions;
use super::mock::{Bound, Mock, with_mock};
use crate::backend::{ALLOCATION_ALIGN, Direction, Driver, Pattern, Priority, RawCopy};
use crate::error::Error;

const MIB: usize = 1 << 20;

/// The mock copies at once, and refuses a range of device memory that is not valid.
fn copy(gpu: &dyn Driver, direction: Direction, from: usize, to: usize, bytes: usize) {
    let copy = RawCopy {
        direction,
        from,
        to,
        bytes,
    };
    // SAFETY: the device is bound, and each test's host ranges have that length.
    unsafe { gpu.copy(gpu.create_stream(Priority::Normal).unwrap(), copy) }.unwrap();
}

fn upload(gpu: &dyn Driver, bytes: &[u8]) -> usize {
    let (from, to) = (
        bytes.as_ptr().expose_provenance(),
        gpu.allocate(bytes.len()).unwrap(),
    );
    copy(gpu, Direction::HostToDevice, from, to, bytes.len());
    to
}

pub(super) fn download<const N: usize>(gpu: &dyn Driver, from: usize) -> [u8; N] {
    let mut bytes = [0; N];
    let to = bytes.as_mut_ptr().expose_provenance();
    copy(gpu, Direction::DeviceToHost, from, to, N);
    bytes
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn bytes_pass_through_pinned_and_device_memory() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(1);
        let (first, second) = (upload(&*gpu, b"abcdef"), upload(&*gpu, b"------"));
        copy(&*gpu, Direction::WithinDevice, first + 1, second + 2, 3);
        let pinned = gpu.allocate_pinned(6).unwrap();
        let host = pinned.expose_provenance().get();
        assert_eq!((first % ALLOCATION_ALIGN, host % ALLOCATION_ALIGN), (0, 0));
        copy(&*gpu, Direction::DeviceToHost, second, host, 6);
        // SAFETY: the allocation has six bytes, and is idle.
        unsafe {
            assert_eq!(pinned.cast::<[u8; 6]>().read(), *b"--bcd-");
            gpu.free_pinned(pinned, 6);
        }
        assert_eq!(mock.live(c"pinned"), 0);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn fills_count_in_elements() {
    with_mock(&[], |_| {
        let gpu = Bound::open(0);
        let (stream, address) = (
            gpu.create_stream(Priority::Normal).unwrap(),
            upload(&*gpu, &[0; 18]),
        );
        for (offset, pattern) in [
            (1, Pattern::U8(9)),
            (4, Pattern::U16(0x0807)),
            (8, Pattern::U32(0xff03_0201)),
        ] {
            // SAFETY: the device is bound, and the range is aligned and within the allocation.
            unsafe { gpu.fill(stream, address + offset, pattern, 2) }.unwrap();
        }
        let expected = [0, 9, 9, 0, 7, 8, 7, 8, 1, 2, 3, 255, 1, 2, 3, 255, 0, 0];
        assert_eq!(download(&*gpu, address), expected);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_peer_copy_pairs_each_address_with_its_device() {
    with_mock(&[], |mock| {
        let first = Bound::open(0);
        let from = upload(&*first, b"peer");
        assert!(first.share_memory_with(1) && first.share_memory_with(0));
        assert!(!first.share_memory_with(2));
        assert!(first.share_memory_with(1), "access is enabled already");
        assert_eq!(mock.calls(c"hipDeviceEnablePeerAccess"), 2);
        assert_eq!(mock.current_device(), 0);

        let second = Bound::open(1);
        let to = second.allocate(4).unwrap();
        copy(&*second, Direction::Peer { from: 0, to: 1 }, from, to, 4);
        assert_eq!(download(&*second, to), *b"peer");
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn sharing_fails_without_peer_access() {
    with_mock(&[("MOCK_HIP_PEER_ACCESS", "0")], |_| {
        assert!(!Bound::open(0).share_memory_with(1));
    });
}

/// Needs devices of 4 MiB.
fn exhaust_and_recover(_: &Mock) {
    let gpu = Bound::open(1);
    let address = gpu.allocate(3 * MIB).unwrap();
    assert_eq!(gpu.free_memory().unwrap(), MIB);
    for bytes in [2 * MIB, usize::MAX] {
        let error = gpu.allocate(bytes).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { requested, .. } if requested == bytes));
        assert_mentions(&error, &["device memory", "1048576 of"]);
    }
    // SAFETY: the device is bound, and the allocation is idle.
    unsafe { gpu.free(address, 3 * MIB) };
    assert_eq!(gpu.free_memory().unwrap(), 4 * MIB);
    gpu.allocate(4 * MIB).unwrap();

    for bytes in [5 * MIB, usize::MAX] {
        let error = gpu.allocate_pinned(bytes).unwrap_err();
        assert!(matches!(
            error,
            Error::OutOfMemory {
                memory: "pinned",
                ..
            }
        ));
    }
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn exhaustion_is_typed_and_freeing_ends_it() {
    with_mock(&[("MOCK_HIP_MEMORY", "4194304")], exhaust_and_recover);
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_null_allocation_counts_as_exhaustion() {
    let variables = [
        ("MOCK_HIP_MEMORY", "4194304"),
        ("MOCK_HIP_VERSION", "60032831"),
    ];
    with_mock(&variables, exhaust_and_recover);
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_lesser_error_is_not_taken_for_exhaustion_or_access() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(0);
        mock.fail_next(c"hipMalloc", 1);
        assert!(matches!(gpu.allocate(64), Err(Error::Driver { .. })));
        mock.fail_next(c"hipDeviceEnablePeerAccess", 1);
        assert!(!gpu.share_memory_with(1));
        assert_eq!(mock.current_device(), 0);
    });
}
