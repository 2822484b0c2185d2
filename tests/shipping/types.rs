//! Rust's types against those in a mangled symbol.

use async_hip::{Arguments, Atomic, In, Module, Out, Result, Signature};
use bytemuck::{Pod, Zeroable};

use crate::support;

const SOURCE: &str = include_str!("types.hip");
const CONVERT: &str = "convert<short, 2, float>";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Wrapped(u32);

fn bind<S: Signature>(module: &Module, name: &str) -> Result<()> {
    // SAFETY: the kernels do nothing.
    unsafe { module.kernel::<S>(name) }.map(drop)
}

#[tokio::test]
async fn a_different_type_is_refused_with_both_names() {
    let gpu = support::device().await;
    let module = gpu.module(SOURCE).await;
    macro_rules! refused {
        ($($name:expr, $signature:ty: $($phrase:literal),+;)+) => {$(
            assert_fails!(bind::<$signature>(&module, $name), Signature, $name, $($phrase),+);
        )+};
    }
    refused! {
        "takes_int", (f32,): "parameter 1 is `int`, but is given `f32`";
        "takes_int", (u64,): "has 4 bytes", "`int`", "`u64`";
        "takes_long", (f64,): "`long`", "`f64`";
        "takes_float", (u32,): "`float`", "`u32`";
        "takes_pointer", (f64,): "`float*`", "`f64`";
        "reads_ints", (In<[f32]>,): "`const int*`", "a slice of `f32`";
        "reads_ints", (In<[u16]>,): "`const int*`", "a slice of `u16`";
        "reads_ints", (In<[u8]>,): "`const int*`", "a slice of `u8`";
        "writes_floats", (Atomic<[f64]>,): "`float*`", "`f64`";
        "writes_pointers", (Out<[f32]>,): "`float**`", "`f32`";
        "writes_vectors", (Out<[f32]>, Out<[i32]>): "parameter 3", "`float*`", "`i32`";
        "two_words", (In<[u64]>,): "not a pointer", "`unsigned long`", "a slice of `u64`";
        "float_length", (Out<[f32]>,): "parameter 2", "`double`", "length";
        CONVERT, (u32, In<[f32]>, Out<[f32]>, f32, i16): "parameter 2", "`const short*`";
        CONVERT, (u32, In<[i16]>, Out<[i32]>, f32, i16): "parameter 4", "`float*`";
        CONVERT, (u32, In<[i16]>, Out<[f32]>, i32, i16): "parameter 6", "`float`";
    }
}

#[tokio::test]
async fn whatever_may_be_right_is_accepted() {
    let gpu = support::device().await;
    let module = gpu.module(SOURCE).await;
    macro_rules! accepted {
        ($($name:expr => $($signature:ty),+;)+) => {$($(
            bind::<$signature>(&module, $name).unwrap();
        )+)+};
    }
    accepted! {
        "takes_int" => (i32,), (u32,), (Wrapped,), ([u8; 4],);
        "takes_long" => (i64,), (usize,);
        "takes_float" => (f32,), (Wrapped,);
        "takes_bool" => (bool,), (u8,);
        "takes_enum" => (i32,), (Wrapped,);
        "takes_pair" => ([f32; 2],), (u64,);
        "takes_pointer" => (usize,), (u64,);
        "reads_ints" => (In<[i32]>,), (In<[u32]>,), (Out<[i32]>,), (In<[Wrapped]>,);
        "writes_floats" => (Out<[f32]>,), (In<[f32]>,), (Out<[[f32; 3]]>,);
        "writes_anything" => (Out<[f64]>, Out<[f32]>);
        "writes_pairs" => (Out<[f32]>,), (Out<[u16]>,);
        "writes_vectors" => (Out<[f32]>, Out<[f32]>), (Out<[[f32; 4]]>, Out<[f32]>);
        "writes_pointers" => (Out<[usize]>,);
        "unmangled" => (f32,);
        CONVERT => ([i16; 2], In<[u16]>, Out<[f32]>, f32, i16);
    }
}

#[tokio::test]
async fn listed_arguments_are_checked_at_launch() {
    let gpu = support::device().await;
    let (stream, module) = (gpu.stream(), gpu.module(SOURCE).await);
    let launch = async |name, arguments: Arguments<'_>| {
        let kernel = module.untyped_kernel(name).unwrap();
        // SAFETY: the kernels do nothing.
        unsafe { stream.launch_untyped(&kernel, 1, &arguments) }.await
    };
    let floats = stream.zeros::<f32>(1).await.unwrap();
    let ints = stream.zeros::<i32>(1).await.unwrap();
    let bytes = stream.zeros::<u8>(4).await.unwrap();
    let none = Arguments::new;

    let float_for_int = launch("takes_int", none().value(1.0_f32)).await;
    assert_fails!(float_for_int, Signature, "`int`", "`f32`");
    let ints_for_floats = launch("takes_pointer", none().pointer(&ints)).await;
    assert_fails!(ints_for_floats, Signature, "`float*`", "a pointer to `i32`");
    for (name, arguments) in [
        ("takes_int", none().value(1_u32)),
        ("takes_int", Arguments::packed(&1.0_f32.to_ne_bytes())),
        ("takes_pointer", none().pointer(&floats)),
        ("takes_pointer", none().pointer(&bytes)),
        ("takes_pointer", none().value(0_usize)),
    ] {
        launch(name, arguments).await.unwrap();
    }
}
