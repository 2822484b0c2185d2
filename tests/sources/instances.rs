//! Instances of kernel templates.

use async_hip::Source;

use crate::rig::{run, uncached};
use crate::samples::{self, TEMPLATES};

#[tokio::test]
async fn instances_are_found_by_any_spelling_after_a_load() {
    let gpu = uncached().await;
    let image = gpu.precompile(samples::instances()).await.unwrap();
    // SAFETY: it is our own source, compiled.
    let module = unsafe { gpu.load(image) }.await.unwrap();
    let expected = [
        ("tile<real>", 64),
        ("tile<float,16>", 64),
        (" tile < float , 16 > ", 64),
        ("tile<unsigned char, WIDE>", 64),
        ("tile<unsigned char, 64>", 64),
        ("math::apply<Mode::Multiply, true, 5>", -15),
        ("apply<Mode::Multiply,true,5u>", -15),
        ("math::pick<real>", 5),
        ("pick<real>", 5),
        ("tile<const short*, -2>", -16),
    ];
    for (name, value) in expected {
        assert_eq!(run(&gpu, &module, name).await, value, "{name}");
    }
    let listed = module.kernel_names();
    assert_eq!(listed.len(), 5, "{listed:?}");
    assert!(
        listed
            .iter()
            .all(|name| module.untyped_kernel(name).is_ok())
    );
    assert_eq!(module.global_names(), [""; 0]);
    let advice = "Source::instantiate(\"tile<char, 1>\")";
    assert_fails!(
        module.untyped_kernel("tile<char, 1>"),
        UnknownKernel,
        advice
    );
}

#[tokio::test]
async fn an_explicit_instance_may_use_names_that_go_out_of_scope() {
    let gpu = uncached().await;
    let text = "namespace a {
        constexpr unsigned SEVEN = 7;
        template <unsigned N, bool B> __global__ void f(int *out, size_t) { *out = N + B; }
        template __global__ void f<SEVEN, true>(int *, size_t);
    }";
    let module = gpu.compile(text).await.unwrap();
    assert_eq!(run(&gpu, &module, "f<7, true>").await, 8);
}

#[tokio::test]
async fn an_instance_that_is_no_kernel_is_an_error() {
    let gpu = uncached().await;
    let compile = |name| gpu.compile(Source::new(TEMPLATES).instantiate(name));
    assert_fails!(compile("tile<absent>").await, Compile, "absent");
    assert_fails!(
        compile("helper<int>").await,
        Compile,
        "helper<int>",
        "__global__"
    );
    assert_fails!(compile(" ").await, InvalidSetting, "template instance");
}
