//! Every kernel file in the repository, on every architecture that matters.

use std::fs;
use std::path::Path;

use super::*;

const AMD: [Target; 4] = [
    Target(Backend::Hip, "gfx906"),
    Target(Backend::Hip, "gfx90a"),
    Target(Backend::Hip, "gfx942"),
    Target(Backend::Hip, "gfx1100"),
];

fn sources_in(folder: &Path) -> Vec<Source> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            sources.extend(sources_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "hip") {
            sources.push(Source::file(path));
        }
    }
    sources
}

fn assert_targets_agree(targets: &[Target]) {
    // Cargo runs tests in the package's root.
    let mut sources = sources_in("kernels".as_ref());
    assert!(!sources.is_empty(), "kernels/ has no .hip file");
    sources.extend(sources_in("tests/kernels".as_ref()));
    sources.extend(sources_in("benches/dispatch".as_ref()));
    sources.extend(sources_in("examples/embed".as_ref()));

    for source in sources {
        let name = &source.name;
        let first = targets[0].contents(source.clone());
        assert!(!first.kernels.is_empty(), "{name} has no kernel");
        for target in &targets[1..] {
            let other = target.contents(source.clone());
            assert_eq!(
                by_plain_name(&other),
                by_plain_name(&first),
                "{name} on {target:?}"
            );
            assert_eq!(
                portable_globals(&other),
                portable_globals(&first),
                "{name} on {target:?}"
            );
        }
    }
}

/// Only NVRTC exports a `__device__ const` table that is not `extern`.
fn portable_globals(contents: &Contents) -> Vec<&str> {
    let mut names = contents.global_names();
    names.retain(|&name| name != "primes");
    names
}

/// Without the parameters' types, since each vendor has its own names for vectors.
fn by_plain_name(contents: &Contents) -> Vec<(String, Vec<(usize, usize)>)> {
    let options = cpp_demangle::DemangleOptions::new().no_params();
    let plain = |symbol: &str| {
        let parsed = cpp_demangle::Symbol::new(symbol).ok()?;
        // The vendors withdraw different chains.
        let name = parsed.demangle_with_options(&options).ok()?;
        Some(name.replace("__async_hip_alone_", "__async_hip_chain_"))
    };
    let layouts = contents.layouts().into_iter();
    let mut named =
        Vec::from_iter(layouts.map(|(name, list)| (plain(&name).unwrap_or(name), list)));
    named.sort();
    named
}

#[test]
#[ignore = "needs hiprtc"]
fn kernels_agree_across_hiprtc_targets() {
    assert_targets_agree(&AMD);
}

#[test]
#[ignore = "needs NVRTC"]
fn kernels_agree_across_nvrtc_targets() {
    assert_targets_agree(&[SM_90, Target(Backend::Cuda, "sm_75")]);
}

#[test]
#[ignore = "needs hiprtc and NVRTC"]
fn kernels_agree_between_hiprtc_and_nvrtc() {
    assert_targets_agree(&[AMD[0], SM_90]);
}

#[test]
#[ignore = "needs hiprtc and NVRTC"]
fn a_module_with_tasks_has_the_marker_and_no_global() {
    for target in [AMD[0], SM_90] {
        let contents = target.contents(include_str!("../../../../tests/kernels/fused.hip"));
        assert!(
            contents
                .kernels
                .keys()
                .any(|symbol| crate::kernel::TaskEntry::is_marker(symbol))
        );
        assert!(contents.globals.is_empty(), "{target:?}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_withdraws_just_the_chains_that_would_go_wrong() {
    let withdrawn = |target: Target, source: &str| {
        let symbols = target.contents(source).kernels.into_keys();
        let task = |symbol: String| {
            let (_, rest) = symbol.split_once("__async_hip_alone_")?;
            Some(rest.split_once("N11__async_hip")?.0.to_owned())
        };
        Vec::from_iter(symbols.filter_map(task))
    };
    let in_order = include_str!("../../../../tests/kernels/fused_in_order.hip");
    let plain = include_str!("../../../../tests/kernels/fused.hip");
    for target in [
        SM_90,
        Target(Backend::Cuda, "sm_75"),
        Target(Backend::Cuda, "sm_120"),
    ] {
        assert_eq!(withdrawn(target, in_order), ["cached_task", "shuffle_task"]);
        assert_eq!(withdrawn(target, plain), [""; 0]);
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn hiprtc_keeps_every_chain() {
    let source = include_str!("../../../../tests/kernels/fused_in_order.hip");
    for target in [AMD[1], AMD[3]] {
        let symbols = target.contents(source).kernels.into_keys();
        assert_eq!(
            symbols.filter(|s| s.contains("__async_hip_chain_")).count(),
            6
        );
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn hiprtc_withdraws_the_chains_of_a_source_with_a_barrier_in_assembly() {
    for (barrier, kind) in [
        ("asm volatile(\"s_barrier\")", "__async_hip_alone_"),
        ("__builtin_amdgcn_s_barrier()", "__async_hip_chain_"),
    ] {
        let source = format!(
            "#include <async_hip/tasks.h>
            ASYNC_HIP_TASK(wait, 256, int *x) {{ if (threadIdx.x < 128) {barrier}; }}"
        );
        let mut symbols = AMD[1].contents(&source).kernels.into_keys();
        assert!(symbols.any(|symbol| symbol.contains(kind)), "{barrier}");
    }
}
