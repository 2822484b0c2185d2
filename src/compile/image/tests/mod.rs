//! Tests that need no compiler. Those on real images are with the compilers' tests.

mod build;
#[cfg(feature = "decompression")]
mod containers;
pub(crate) mod damage;
#[cfg_attr(not(feature = "decompression"), expect(dead_code))]
mod pack;
mod tools;
#[cfg(not(feature = "decompression"))]
mod without_decoders;

use super::*;
use crate::compile::Backend::{Cuda, Hip};
use crate::compile::ParameterKind::{Pointer, Unknown, Value};
use crate::compile::damage::within_heap;

const PTX: &str = r#"// A comment with a {
.version 8.0
.target sm_80, debug
.address_size 64
.file 1 "a{b.cu"
.visible .entry scale(.param .u64 .ptr .global data)
{
    /* } */ ret;
}
"#;

fn binary<'a>(backend: Backend, architecture: &str, bytes: &'a [u8]) -> Binary<'a> {
    match inspect(backend, architecture, bytes).unwrap() {
        Image::Binary(binary) => binary,
        Image::Ptx(_) => panic!("taken for PTX"),
    }
}

impl Binary<'_> {
    pub(crate) fn is_writable(&self, symbol: &str) -> bool {
        let mut variables = self.usage.variables.iter();
        variables.find(|v| v.symbol == symbol).unwrap().is_writable
    }
}

#[track_caller]
fn assert_refused(backend: Backend, architecture: &str, bytes: &[u8], found: &str) {
    let read = || inspect(backend, architecture, bytes);
    let Err(Error::InvalidModule { reason }) = within_heap(damage::heap_for(bytes), read) else {
        panic!("{found} was not refused as an invalid module");
    };
    assert!(
        reason.contains(found) && reason.ends_with(architecture),
        "{reason}"
    );
}

#[test]
fn minimal_images_list_their_kernels_and_globals() {
    for (backend, architecture, bytes, kinds) in [
        (
            Hip,
            "gfx906",
            build::code_object("gfx906"),
            [Pointer, Value],
        ),
        (Cuda, "sm_90", build::cubin(7, 0x5a_055a), [Unknown; 2]),
        (Cuda, "sm_90", build::cubin(8, 0x600_5a04), [Unknown; 2]),
    ] {
        let binary = binary(backend, architecture, &bytes);
        assert_eq!(binary.elf, bytes);
        let [kernel] = &binary.kernels[..] else {
            panic!("{:?}", binary.kernels)
        };
        assert_eq!(kernel.symbol, "scale");
        let parameters = kernel.parameters.iter().map(|p| (p.offset, p.size, p.kind));
        assert_eq!(
            Vec::from_iter(parameters),
            [(0, 8, kinds[0]), (8, 4, kinds[1])]
        );
        assert_eq!(binary.globals, ["counter", "table"]);
        assert!(binary.is_writable("counter") && !binary.is_writable("table"));
    }
}

#[test]
fn foreign_bytes_are_named() {
    let header = build::Header {
        machine: 62,
        abi_version: 0,
        flags: 0,
    };
    let for_cpu = build::elf(header, &[], 2, &[]);
    let mut random = vec![0; 4096];
    fastrand::Rng::with_seed(1).fill(&mut random);
    for (bytes, found) in [
        (&b""[..], "an empty file"),
        (&random, "4096 bytes in no known format"),
        (&for_cpu, "an ELF file for the CPU"),
        (b"\x7fELF\x02", "cut off"),
        (b"__global__ void k() {}\n", "source must be compiled"),
        (b"\x50\xed\x55\xba\x01\x00", "an NVIDIA fatbin"),
        (b"CCOB\x02\x00", "a compressed AMD offload bundle"),
    ] {
        assert_refused(Hip, "gfx906", bytes, found);
        assert_refused(Cuda, "sm_90", bytes, found);
    }
}

#[test]
fn the_other_vendors_images_are_named() {
    assert_refused(Hip, "gfx906", &build::cubin(7, 90), "an NVIDIA cubin");
    assert_refused(Hip, "gfx906", PTX.as_bytes(), "NVIDIA PTX");
    assert_refused(
        Cuda,
        "sm_90",
        &build::code_object("gfx906"),
        "an AMD code object",
    );
    assert_refused(
        Cuda,
        "sm_90",
        &build::bundle(&["gfx906"]),
        "an AMD offload bundle",
    );
}

#[test]
fn other_architectures_are_named() {
    let xnack = build::code_object("gfx90a:xnack+");
    assert_refused(Hip, "gfx1100", &xnack, "code object for gfx90a:xnack+;");
    assert_refused(
        Hip,
        "gfx90a:xnack-",
        &xnack,
        "code object for gfx90a:xnack+;",
    );
    assert_refused(
        Hip,
        "gfx942",
        &build::bundle(&["gfx906", "gfx1100"]),
        "for gfx906, gfx1100;",
    );
    assert_refused(
        Cuda,
        "sm_90",
        &build::cubin(7, 0x50_0550),
        "cubin for sm_80;",
    );
    assert_refused(
        Cuda,
        "sm_103",
        &build::cubin(8, 0x600_640a),
        "cubin for sm_100a;",
    );
    assert_refused(Cuda, "sm_75", PTX.as_bytes(), "PTX for sm_80;");
}

#[test]
fn a_bundle_gives_its_closest_entry() {
    let bundle = build::bundle(&["gfx906:xnack-", "gfx906", "gfx9-generic", "gfx1100"]);
    for (device, entry) in [
        ("gfx906:xnack-", "gfx906:xnack-"),
        ("gfx906:xnack+", "gfx906"),
        ("gfx900", "gfx9-generic"),
        ("gfx1100", "gfx1100"),
    ] {
        assert_eq!(
            binary(Hip, device, &bundle).elf,
            build::code_object(entry),
            "{device}"
        );
    }
}

#[test]
fn ptx_loses_its_terminator() {
    for bytes in [PTX.to_owned(), format!("{PTX}\0")] {
        assert!(matches!(
            inspect(Cuda, "sm_90", bytes.as_bytes()),
            Ok(Image::Ptx(text)) if text == PTX
        ));
    }
    assert_refused(Cuda, "sm_90", format!("{PTX}\0{PTX}").as_bytes(), "NUL");
}

#[test]
fn ptx_loses_byte_order_marks_and_carriage_returns() {
    for end in ["\n", "\r\n", "\r"] {
        let saved = format!("\u{feff}{}", PTX.replace('\n', end));
        assert!(matches!(
            inspect(Cuda, "sm_90", saved.as_bytes()),
            Ok(Image::Ptx(text)) if text.trim_start() == PTX
        ));
    }
}

#[test]
fn reading_the_variables_of_broken_ptx_never_panics() {
    let ptx = ".global .align 8 .u64 a[2] = {generic(a), f}; .func (.param .b32 r) f(.param .b64 p) \
        { L: @!%p1 ld.param::func.u64 {%r1, %r2}, [p]; call.uni (r), f, (p, a); st.u32 [a], 1; }";
    let words = Vec::from_iter(ptx.split_inclusive(|c: char| !c.is_alphanumeric()));
    let mut random = fastrand::Rng::with_seed(1);
    assert!(usage_in_ptx(ptx).variables[0].is_writable);
    for _ in 0..2000 {
        let kept = words.iter().copied().filter(|_| random.u8(..10) > 0);
        assert!(usage_in_ptx(&String::from_iter(kept)).kernels.is_empty());
    }
}

#[test]
fn ptx_that_ends_inside_a_kernel_is_refused() {
    for len in PTX.find(" .entry").unwrap()..=PTX.rfind('}').unwrap() {
        assert_refused(Cuda, "sm_90", &PTX.as_bytes()[..len], "cut off");
    }
}

#[test]
fn a_section_or_segment_beyond_the_end_is_refused() {
    let whole = build::cubin(7, 90);

    let mut long_section = whole.clone();
    let last_size = whole.len() - 32;
    long_section[last_size..][..8].copy_from_slice(&(whole.len() as u64).to_le_bytes());
    assert_refused(Cuda, "sm_90", &long_section, "cut off");

    let mut long_segment = whole.clone();
    long_segment[32..40].copy_from_slice(&(whole.len() as u64).to_le_bytes());
    long_segment[56] = 1;
    long_segment.extend(
        [1, 0, 0, 0, 1 << 20, 1 << 20, 8]
            .map(u64::to_le_bytes)
            .as_flattened(),
    );
    assert_refused(
        Cuda,
        "sm_90",
        &long_segment,
        "a segment lies beyond its end",
    );
}

#[test]
fn huge_counts_and_deep_nesting_are_refused() {
    let endless_list = b"\x81\xaeamdhsa.kernels\xdd\xff\xff\xff\xff".to_vec();
    let deep_nesting = [&b"\x81\xa1x"[..], &[0x91; 100_000]].concat();
    for metadata in [endless_list, deep_nesting] {
        assert_refused(
            Hip,
            "gfx906",
            &build::code_object_with(&metadata),
            "bad metadata",
        );
    }
    let endless_bundle = [format::BUNDLE_MAGIC, &[0xff; 8]].concat();
    assert_refused(Hip, "gfx906", &endless_bundle, "cut off");
}

#[test]
fn marked_constants_are_not_globals() {
    let cubin = build::cubin(7, 90);
    let mut marked = cubin.clone();
    mark_constants(&mut marked, &["TILE", "counter"]);
    let binary = binary(Cuda, "sm_90", &marked);
    assert_eq!(binary.elf, cubin);
    assert_eq!(binary.globals, ["table"]);
}

#[test]
fn damaged_minimal_images_never_panic_or_take_much_memory() {
    damage::assert_survives_damage(Hip, "gfx906", &build::code_object("gfx906"));
    damage::assert_survives_damage(Hip, "gfx906", &build::bundle(&["gfx906", "gfx1100"]));
    damage::assert_survives_damage(Cuda, "sm_90", &build::cubin(7, 90));
    damage::assert_survives_damage(Cuda, "sm_90", PTX.as_bytes());
}
