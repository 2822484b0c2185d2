//! Fatbins and compressed bundles: the choice of an entry, false lengths, and bombs.

use super::damage::assert_survives_damage;
use super::pack::{CUBIN_KIND, EXACT, PTX_KIND, Part, compressed_bundle, fatbin};
use super::*;
use crate::compile::image::compression::Compression::{Lz4, Zlib, Zstd};
use crate::compile::image::compression::decoders::SPARE_BYTES;

/// The container that takes the part's compression, with the device that it is for.
fn wrap(part: Part) -> (Backend, &'static str, Vec<u8>) {
    match part.compression {
        Some(Zlib) => (Hip, "gfx906", compressed_bundle(3, &part)),
        _ => (Cuda, "sm_90", fatbin(&[(CUBIN_KIND, 90, 0, part)])),
    }
}

#[test]
fn a_fatbin_gives_its_closest_cubin_or_else_its_closest_ptx() {
    let ptx = |target| PTX.replace("sm_80", target);
    let cubins = [80, 86, 90 | 0x800, 90].map(|flags| build::cubin(7, flags));
    for compression in [None, Some(Lz4), Some(Zstd)] {
        let part = |contents: &[u8]| Part::new(compression, contents);
        let file = fatbin(&[
            (PTX_KIND, 89, 0, part(ptx("sm_89").as_bytes())),
            (CUBIN_KIND, 86, 0, part(&cubins[1])),
            (CUBIN_KIND, 80, 0, part(&cubins[0])),
            (CUBIN_KIND, 90, EXACT, part(&cubins[2])),
            (CUBIN_KIND, 90, 0, part(&cubins[3])),
            (PTX_KIND, 90, EXACT, part(ptx("sm_90a").as_bytes())),
            (PTX_KIND, 75, 0, part(ptx("sm_75").as_bytes())),
            (8, 100, 0, part(b"for the linker")),
        ]);
        for (device, cubin) in [("sm_80", 0), ("sm_89", 1), ("sm_90", 2)] {
            let chosen = binary(Cuda, device, &file).elf;
            assert!(chosen.starts_with(&cubins[cubin]), "{device}");
        }
        for (device, target) in [("sm_75", "sm_75"), ("sm_100", "sm_89")] {
            let chosen = inspect(Cuda, device, &file);
            assert!(matches!(chosen, Ok(Image::Ptx(text)) if text == ptx(target)));
        }
        let all = "fatbin for sm_75, sm_80, sm_86, sm_89, sm_90, sm_90a;";
        assert_refused(Cuda, "sm_70", &file, all);
    }
    assert_refused(Cuda, "sm_90", &fatbin(&[]), "neither a cubin nor PTX");
}

#[test]
fn every_version_of_compressed_bundle_is_read_and_survives_damage() {
    let bundle = build::bundle(&["gfx1100", "gfx906"]);
    for (version, compression) in [(1, Zstd), (2, Zlib), (3, Zstd)] {
        let file = compressed_bundle(version, &Part::new(Some(compression), &bundle));
        let chosen = binary(Hip, "gfx906", &file).elf;
        assert_eq!(chosen, build::code_object("gfx906"));
        assert_refused(Hip, "gfx942", &file, "for gfx1100, gfx906;");
        assert_survives_damage(Hip, "gfx906", &file);
    }
    let later = compressed_bundle(4, &Part::new(Some(Zstd), &bundle));
    assert_refused(Hip, "gfx906", &later, "version, 4, is unknown");
}

#[test]
fn damaged_fatbins_never_panic_or_take_much_memory() {
    for compression in [None, Some(Lz4), Some(Zstd)] {
        let file = fatbin(&[
            (
                CUBIN_KIND,
                90,
                0,
                Part::new(compression, &build::cubin(7, 90)),
            ),
            (PTX_KIND, 80, 0, Part::new(compression, PTX.as_bytes())),
        ]);
        assert_survives_damage(Cuda, "sm_90", &file);
        assert_survives_damage(Cuda, "sm_100", &file);
    }
}

#[test]
fn a_false_length_allocates_nothing_for_itself() {
    for compression in [Lz4, Zlib, Zstd] {
        let part = Part::new(Some(compression), &build::cubin(7, 90));
        let near = [0, part.stated_len - 1, part.stated_len + 1];
        for len in near
            .into_iter()
            .chain((0..54).map(|shift| u64::MAX >> shift))
        {
            let (backend, device, file) = wrap(part.stating(len));
            assert_refused(backend, device, &file, "damaged");
        }
    }
}

#[test]
fn a_bomb_is_not_unpacked_beyond_the_length_that_it_states() {
    let zeros = vec![0; 8 << 20];
    let [lz4, zlib] = [Lz4, Zlib].map(|compression| Part::new(Some(compression), &zeros));
    for bomb in [lz4, zlib, Part::zstd_bomb(16 << 30)] {
        let (backend, device, file) = wrap(bomb.stating(1000));
        assert_refused(backend, device, &file, "damaged");
    }
}

#[test]
fn a_bomb_that_states_its_length_is_refused_unopened() {
    for len in [64 << 20, 16 << 30] {
        let bomb = Part::zstd_bomb(len);
        assert_refused(Hip, "gfx906", &compressed_bundle(3, &bomb), "claim to");
        assert_refused(Cuda, "sm_90", &wrap(bomb).2, "claim to");
    }
}

#[test]
fn the_most_that_a_tiny_file_can_take_is_bounded() {
    let (backend, device, file) = wrap(Part::zstd_bomb(SPARE_BYTES as u64));
    let read = within_heap(4 * SPARE_BYTES, || inspect(backend, device, &file));
    assert!(read.is_err_and(|error| error.to_string().contains("no known format")));
}

#[test]
fn containers_do_not_nest() {
    let inner = wrap(Part::new(None, &build::cubin(7, 90))).2;
    let outer = wrap(Part::new(Some(Zstd), &inner)).2;
    assert_refused(Cuda, "sm_90", &outer, "fatbin with an NVIDIA fatbin");

    let inner = wrap(Part::new(Some(Zlib), &build::bundle(&["gfx906"]))).2;
    let outer = wrap(Part::new(Some(Zlib), &inner)).2;
    assert_refused(Hip, "gfx906", &outer, "damaged");
}
