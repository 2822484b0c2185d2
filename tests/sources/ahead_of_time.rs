//! Compiling with no device.

use async_hip::{Backend, Source};

use crate::rig::{Scratch, run, uncached};
use crate::samples;

#[tokio::test]
async fn a_module_runs_without_its_files_and_lists_them() {
    let (folder, gpu) = (Scratch::new(), uncached().await);
    let source = samples::project(&folder);
    let built = source.precompile_for(gpu.id().backend(), &gpu.info().architecture);
    let built = built.unwrap();
    let mut inputs = built.inputs().to_vec();
    inputs.sort();
    let expected = [
        "lib dir/deep/near.h",
        "lib dir/deep/tens.h",
        "src/k.hip",
        "src/one.h",
        "src/unused.h",
    ];
    assert_eq!(inputs, expected.map(|name| folder.path(name)));

    drop(folder);
    // SAFETY: it is our own source, compiled.
    let module = unsafe { gpu.load(built.bytes()) }.await.unwrap();
    assert_eq!(run(&gpu, &module, "value").await, 4321);
}

#[test]
fn a_malformed_architecture_is_an_error() {
    for backend in [Backend::Hip, Backend::Cuda, Backend::Cpu] {
        let built = Source::new("").precompile_for(backend, "abacus");
        assert_fails!(built, InvalidSetting, "architecture", "abacus");
    }
}
