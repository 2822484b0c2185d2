use super::*;
use crate::compile::cpu::image::{seal, unseal};
use crate::compile::damage::{damaged_copies, within_heap};

#[track_caller]
fn refusal(image: &[u8]) -> String {
    static DRIVER: LazyLock<CpuDriver> = LazyLock::new(|| CpuDriver::new(0));
    let driver = &*DRIVER;
    // SAFETY: the only code in any of the images is the tests' own.
    let load = || unsafe { driver.load(image) };
    // A refusal looks at the start of the file as text, and copies nothing else.
    match within_heap(32 << 10, load) {
        Err(Error::InvalidModule { reason }) => reason,
        other => panic!("expected an invalid module, got {other:?}"),
    }
}

fn library_for(machine: u16) -> Vec<u8> {
    let mut library = unseal(&BASIC).unwrap().to_vec();
    library[18..20].copy_from_slice(&machine.to_le_bytes());
    library
}

#[test]
fn each_load_has_its_own_globals() {
    let rigs: Vec<_> = (0..20).map(|_| Rig::new(&BASIC)).collect();
    for (value, rig) in (100..).zip(&rigs) {
        assert_eq!(rig.output::<i32>("get_multiplier", shape(1, 1), 1), [4]);
        assert_eq!(rig.output::<i32>("take_ticket", shape(1, 1), 1), [1]);
        rig.write::<i32>(rig.global("multiplier").address, &[value]);
    }
    for (value, rig) in (100..).zip(&rigs) {
        assert_eq!(rig.output::<i32>("get_multiplier", shape(1, 1), 1), [value]);
    }
}

#[test]
fn unloading_unmaps_the_library() {
    let rig = Rig::new(&BASIC);
    assert_eq!(rig.output::<i32>("take_ticket", shape(1, 1), 1), [1]);
    let maps = || std::fs::read_to_string("/proc/self/maps").unwrap();
    let code = rig.kernel("take_ticket").function.0;
    let holds_code = |line: &&str| {
        let mut bounds = line
            .split(['-', ' '])
            .map(|hex| usize::from_str_radix(hex, 16).unwrap());
        (bounds.next().unwrap()..bounds.next().unwrap()).contains(&code)
    };
    let mapping = maps().lines().find(holds_code).unwrap().to_owned();
    // SAFETY: nothing is pending, and the module is not used again.
    unsafe { rig.driver.unload(rig.module.handle) };
    assert!(!maps().contains(&mapping));
}

#[test]
fn every_prefix_is_refused() {
    assert_eq!(refusal(&[]), "it is empty");
    for len in 1..BASIC.len() {
        refusal(&BASIC[..len]);
    }
}

#[test]
fn flipped_bits_and_random_bytes_are_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    let trailer = BASIC.len() - 24..BASIC.len();
    for position in (0..BASIC.len()).step_by(101).chain(trailer) {
        let mut image = BASIC.clone();
        image[position] ^= 1 << random.u8(..8);
        refusal(&image);
    }
    for len in 0..300 {
        refusal(&(0..len).map(|_| random.u8(..)).collect::<Vec<_>>());
    }
}

#[test]
fn damaged_copies_are_refused() {
    for image in damaged_copies(&BASIC).take(5_000) {
        if image != *BASIC {
            refusal(&image);
        }
    }
}

#[test]
fn a_false_length_is_refused_even_with_the_right_checksum() {
    for length in [0, BASIC.len() as u64, 1 << 40, u64::MAX] {
        let mut image = [&BASIC[..BASIC.len() - 12], &length.to_le_bytes()].concat();
        image.extend(crc32fast::hash(&image).to_le_bytes());
        assert!(refusal(&image).contains("damaged"));
    }
}

#[test]
fn foreign_images_are_named() {
    let cases: [(&[u8], &str); 7] = [
        (&library_for(190), "cubin"),
        (&library_for(224), "code object"),
        (b"//\n.version 8.0\n.target sm_90\n", "PTX"),
        (b"\x50\xed\x55\xba\x01\x00", "fatbin"),
        (b"__CLANG_OFFLOAD_BUNDLE__", "offload bundle"),
        (unseal(&BASIC).unwrap(), "not compiled by the CPU backend"),
        (&seal(library_for(243)), "built for another architecture"),
    ];
    for (image, expected) in cases {
        let reason = refusal(image);
        assert!(reason.contains(expected), "{reason}");
    }
}

#[test]
fn another_abi_version_is_refused() {
    let mut image = BASIC[..BASIC.len() - 4].to_vec();
    let version = image.len() - 12;
    image[version] += 1;
    image.extend(crc32fast::hash(&image).to_le_bytes());
    assert!(refusal(&image).contains("compile it again"));
}
