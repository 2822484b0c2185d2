//! The headers that give both compilers one dialect.

use std::fs;
use std::path::Path;

use super::super::api::Vendor;
use super::*;

/// Wavefronts of 64 and of 32.
const AMD: [Target; 2] = [GFX90A, Target(Backend::Hip, "gfx1100")];
/// Each has instructions for the 16-bit formats that the one before lacks.
const NVIDIA: [Target; 3] = [
    Target(Backend::Cuda, "sm_75"),
    Target(Backend::Cuda, "sm_80"),
    SM_90,
];

const CUDA_STYLE: &str = include_str!("dialect/cuda_style.hip");
const HIP_STYLE: &str = include_str!("dialect/hip_style.hip");
const FOLDED: &str = include_str!("dialect/folded.hip");
const LANES: &str = include_str!("dialect/lanes.hip");

fn files_in(folder: &Path) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path());
    paths
        .flat_map(|path| match path.is_dir() {
            true => files_in(&path),
            false => vec![path.display().to_string()],
        })
        .collect()
}

#[test]
#[ignore = "needs the repository"]
fn every_file_is_embedded() {
    let embedded = [Vendor::Amd.headers(), Vendor::Nvidia.headers()].concat();
    for file in files_in("kernels/include/gpu".as_ref()) {
        let name = file.replace("kernels/include/gpu", "async_hip");
        let found = embedded.iter().any(|(other, _)| *other == name);
        assert!(found || name == "async_hip/prelude.h", "{file}");
    }
}

fn check_headers(target: Target, vendor: Vendor) {
    let mut public = vendor.headers();
    public.retain(|(name, _)| !name.starts_with("async_hip/"));
    let include = |(name, _): &(&str, &str)| format!("#include <{name}>\n");

    // Short macros that sources define ahead of their includes.
    let macros = "#define T float\n#define N 8\n#define M 4\n#define min(a, b) a\n";
    let together = String::from_iter(public.iter().rev().map(include));
    public.dedup_by_key(|(_, text)| *text);
    let alone = public.iter().map(include);
    for source in alone.chain([format!("{macros}extern \"C\" {{\n{together}}}")]) {
        let contents = target.contents(source.as_str());
        let is_empty = contents.kernels.is_empty() && contents.globals.is_empty();
        assert!(is_empty, "{source}");
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn headers_stand_alone_and_add_nothing_with_hiprtc() {
    check_headers(GFX90A, Vendor::Amd);
}

#[test]
#[ignore = "needs NVRTC"]
fn headers_stand_alone_and_add_nothing_with_nvrtc() {
    check_headers(SM_90, Vendor::Nvidia);
}

#[test]
#[ignore = "needs hiprtc and NVRTC"]
fn either_vendors_style_compiles_everywhere() {
    for source in [CUDA_STYLE, HIP_STYLE, FOLDED] {
        let mut layouts = Vec::new();
        for target in AMD.into_iter().chain(NVIDIA) {
            let contents = target.contents(source);
            assert_eq!(contents.global_names(), [""; 0], "{target:?}");
            layouts.push(contents.layouts());
        }
        layouts.dedup();
        assert_eq!(layouts.len(), 1, "{layouts:?}");
    }
}

#[test]
#[ignore = "needs hiprtc and NVRTC"]
fn a_wrong_answer_fails_to_compile() {
    let wrong = FOLDED.replace("(own * 5).x == 5", "(own * 5).x == 6");
    for target in [GFX90A, SM_90] {
        let error = target.compile(wrong.as_str()).unwrap_err().to_string();
        assert!(error.contains("wrong_at_line"), "{error}");
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn masks_choose_the_right_lanes_of_a_wavefront() {
    let warp = include_str!("../../../../kernels/include/gpu/amd/warp.h");
    let warp = warp.replace("namespace __dialect", "namespace model");
    let (functions, _) = warp.split_once("// Plain names").unwrap();
    GFX90A.image(LANES.replace("WARP_FUNCTIONS", functions));
}

#[test]
#[ignore = "needs hiprtc and NVRTC"]
fn sixteen_bit_types_are_mangled_as_the_vendors_are() {
    let source = "#include <cuda_bf16.h>\n__global__ void k(half, half2, nv_bfloat16) {}";
    for (target, symbol) in [
        (GFX90A, "_Z1k6__half7__half214__hip_bfloat16"),
        (SM_90, "_Z1k6__half7__half213__nv_bfloat16"),
    ] {
        let expected = Layouts::from([(symbol.into(), vec![(0, 2), (4, 4), (8, 2)])]);
        assert_eq!(target.contents(source).layouts(), expected);
    }
}

#[test]
#[ignore = "needs hiprtc and NVRTC"]
fn refusals_name_their_reason() {
    for (statement, reason) in [
        ("this_grid().sync()", "cooperative launch"),
        ("tiled_partition<128>(this_thread_block())", "a tile's size"),
    ] {
        let source = format!(
            "#include <cooperative_groups.h>
            using namespace cooperative_groups;
            __global__ void k() {{ {statement}; }}"
        );
        for target in [GFX90A, SM_90] {
            let error = target.compile(source.as_str()).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
