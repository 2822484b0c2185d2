use super::*;
use crate::backend::cpu::memory::DeviceMemory;
use crate::backend::{ALLOCATION_ALIGN, Pattern};

#[test]
fn allocations_are_aligned_and_initialised() {
    let rig = Rig::new(&BASIC);
    for bytes in [1, 255, 4097, 3 << 20] {
        let device = rig.driver.allocate(bytes).unwrap();
        let pinned = rig.driver.allocate_pinned(bytes).unwrap();
        for address in [device, pinned.as_ptr().expose_provenance()] {
            assert_eq!(address % ALLOCATION_ALIGN, 0);
            assert!(rig.read::<u8>(address, bytes) == vec![0; bytes]);
        }
        // SAFETY: both are idle, and not used again.
        unsafe {
            rig.driver.free(device, bytes);
            rig.driver.free_pinned(pinned, bytes);
        }
    }
}

#[test]
fn impossible_requests_are_out_of_memory() {
    let driver = CpuDriver::new(3);
    let total = driver.info().total_memory;
    assert_eq!(driver.info().id.to_string(), "cpu:3");
    assert!((1..=total).contains(&driver.free_memory().unwrap()));
    for bytes in [total + 1, isize::MAX as usize, usize::MAX] {
        let (device, pinned) = (driver.allocate(bytes), driver.allocate_pinned(bytes));
        assert!(matches!(
            device,
            Err(Error::OutOfMemory {
                memory: "device",
                ..
            })
        ));
        assert!(matches!(
            pinned,
            Err(Error::OutOfMemory {
                memory: "pinned",
                ..
            })
        ));
    }
    driver.allocate(1 << 20).unwrap();
}

#[test]
fn allocations_together_stay_within_the_total() {
    let memory = DeviceMemory::new(1000);
    let first = memory.allocate(600).unwrap();
    assert_eq!(memory.available(), 400);
    assert!(matches!(
        memory.allocate(401),
        Err(Error::OutOfMemory { .. })
    ));
    // SAFETY: it is not used again.
    unsafe { memory.free(first.as_ptr(), 600) };
    assert_eq!(memory.available(), 1000);
}

#[test]
fn copies_of_several_chunks_arrive_whole_on_a_peer() {
    let (here, there) = (Rig::new(&BASIC), Rig::new(&BASIC));
    let values: Vec<u32> = (0..700_001).collect();
    let (from, to) = (
        here.zeros::<u32>(values.len()),
        there.zeros::<u32>(values.len()),
    );
    here.write(from, &values);
    assert!(here.driver.share_memory_with(1));
    here.copy(
        here.stream,
        Direction::Peer { from: 0, to: 1 },
        from,
        to,
        4 * values.len(),
    );
    here.finish(here.stream).unwrap();
    assert!(there.read::<u32>(to, values.len()) == values);
}

#[test]
fn fills_write_exactly_their_range() {
    let rig = Rig::new(&BASIC);
    let start = rig.zeros::<u8>(20);
    let fills = [
        (1, Pattern::U8(9), 2),
        (4, Pattern::U16(0x0201), 2),
        (8, Pattern::U32(0x0605_0403), 2),
        (16, Pattern::U16(0x0707), 1),
    ];
    for (offset, pattern, count) in fills {
        // SAFETY: each range is aligned, and within the allocation.
        unsafe { rig.driver.fill(rig.stream, start + offset, pattern, count) }.unwrap();
    }
    let expected = [0, 9, 9, 0, 1, 2, 1, 2, 3, 4, 5, 6, 3, 4, 5, 6, 7, 7, 0, 0];
    assert_eq!(rig.read::<u8>(start, 20), expected);
}
