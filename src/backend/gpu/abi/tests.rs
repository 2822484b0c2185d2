//! Compares the declarations with the vendors' headers, by turning them into C++ assertions.

use std::ffi::c_void;
use std::mem::offset_of;
use std::process::Command;

use super::nodes::{CudaCopyNode, CudaFillNode, CudaKernelNode, CudaNodeAttribute, HipKernelNode};
use super::types::{HipProperties, Location, PoolAccess, PoolProperties};
use super::{constants, functions};
use crate::backend::Backend;
use crate::sys::child_test::vendor_folder;

/// One row of a table.
pub(super) struct Signature {
    pub symbols: &'static [&'static str],
    pub parameters: Vec<String>,
}

/// Describes a Rust type in the terms of `matchers.hpp`.
pub(super) trait Shape {
    fn shape() -> String;
}

macro_rules! shapes {
    ($($type:ty => $shape:literal,)+) => {$(
        impl Shape for $type {
            fn shape() -> String {
                $shape.to_owned()
            }
        }
    )+};
}

shapes! {
    i8 => "Integer<1>",
    u8 => "Integer<1>",
    u16 => "Integer<2>",
    i32 => "Integer<4>",
    u32 => "Integer<4>",
    u64 => "Integer<8>",
    f32 => "Exactly<float>",
    usize => "Word",
    c_void => "Exactly<void>",
    PoolProperties => "Exactly<PoolProperties>",
    PoolAccess => "Exactly<PoolAccess>",
    HipProperties => "Exactly<HipProperties>",
    HipKernelNode => "Exactly<HipKernelNode>",
    CudaKernelNode => "Exactly<CudaKernelNode>",
    CudaNodeAttribute => "Exactly<CudaNodeAttribute>",
    CudaCopyNode => "Exactly<CudaCopyNode>",
    CudaFillNode => "Exactly<CudaFillNode>",
}

impl<T: Shape> Shape for *const T {
    fn shape() -> String {
        format!("Pointer<{}>", T::shape())
    }
}

impl<T: Shape> Shape for *mut T {
    fn shape() -> String {
        <*const T>::shape()
    }
}

/// Asserts that the C++ type of the same name has a struct's size, alignment and fields.
macro_rules! layout {
    ($type:ident { $($field:ident: $theirs:ident),+ }) => {{
        let (name, size, align) = (stringify!($type), size_of::<$type>(), align_of::<$type>());
        let mut text = format!("SAME_SIZE({name}, {size}, {align});\n");
        $(
            let (offset, size) = (offset_of!($type, $field), field_size(|it: &$type| &it.$field));
            text += &format!("SAME_FIELD({name}, {}, {offset}, {size});\n", stringify!($theirs));
        )+
        text
    }};
}

fn field_size<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

fn belongs_to(backend: Backend, name: &str) -> bool {
    let prefix = if backend == Backend::Hip { "hip" } else { "cu" };
    name.to_ascii_lowercase().starts_with(prefix)
}

fn node_layouts(backend: Backend) -> String {
    if backend == Backend::Hip {
        return [layout!(HipKernelNode {
            block: blockDim,
            extra: extra,
            function: func,
            grid: gridDim,
            parameters: kernelParams,
            shared_bytes: sharedMemBytes
        })]
        .concat();
    }
    [
        layout!(CudaKernelNode {
            function: func,
            grid_x: gridDimX,
            grid_y: gridDimY,
            grid_z: gridDimZ,
            block_x: blockDimX,
            block_y: blockDimY,
            block_z: blockDimZ,
            shared_bytes: sharedMemBytes,
            parameters: kernelParams,
            extra: extra,
            kernel: kern,
            context: ctx
        }),
        format!(
            "SAME_SIZE(CudaNodeAttribute, {}, 8);
            SAME_FIELD(CudaNodeAttribute, deviceUpdatableKernelNode.devNode, {}, 8);",
            size_of::<CudaNodeAttribute>(),
            offset_of!(CudaNodeAttribute, device_node),
        ),
        layout!(CudaFillNode {
            to: dst,
            pitch: pitch,
            value: value,
            element_bytes: elementSize,
            width: width,
            height: height
        }),
        layout!(CudaCopyNode {
            from_type: srcMemoryType,
            from_host: srcHost,
            from_device: srcDevice,
            to_type: dstMemoryType,
            to_host: dstHost,
            to_device: dstDevice,
            width_bytes: WidthInBytes,
            height: Height,
            depth: Depth
        }),
    ]
    .concat()
}

fn pool_layouts() -> String {
    [
        layout!(Location { kind: type, index: id }),
        layout!(PoolAccess {
            location: location,
            flags: flags
        }),
        layout!(PoolProperties {
            allocation_type: allocType,
            export_handle_types: handleTypes,
            location: location
        }),
    ]
    .concat()
}

fn assertions(backend: Backend) -> String {
    let mut text = if backend == Backend::Hip {
        layout!(HipProperties {
            architecture: gcnArchName
        })
    } else {
        pool_layouts()
    };
    text += &node_layouts(backend);
    for (name, value) in constants::VENDOR_NAMES {
        if belongs_to(backend, name) {
            text += &format!("SAME_VALUE({name}, {value});\n");
        }
    }
    for row in functions::signatures() {
        for symbol in row.symbols.iter().filter(|name| belongs_to(backend, name)) {
            text += &format!("SAME_FUNCTION({symbol}, {});\n", row.parameters.join(", "));
        }
    }
    text
}

/// Compiles `assertions` against the headers that `variable` names, or gives the compiler's log.
fn compile(backend: Backend, variable: &str, assertions: &str) -> Result<(), String> {
    let source = tempfile::NamedTempFile::with_suffix(".cpp").unwrap();
    let matchers = include_str!("matchers.hpp");
    std::fs::write(
        &source,
        format!("{matchers}void check() {{\n{assertions}}}\n"),
    )
    .unwrap();
    let output = Command::new("g++")
        .args(["-std=c++20", "-S", "-o", "-", "-isystem"])
        .arg(vendor_folder(variable))
        .args((backend == Backend::Hip).then_some("-D__HIP_PLATFORM_AMD__"))
        .arg(source.path())
        .output()
        .expect("g++ is installed");
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

fn assert_matches(backend: Backend, variable: &str) {
    if let Err(log) = compile(backend, variable, &assertions(backend)) {
        panic!("{log}");
    }
}

#[test]
fn every_name_is_checked_against_one_vendor() {
    let symbols = functions::signatures()
        .into_iter()
        .flat_map(|row| row.symbols);
    for name in symbols.chain(constants::VENDOR_NAMES.iter().map(|(name, _)| name)) {
        let (is_hip, is_cuda) = (
            belongs_to(Backend::Hip, name),
            belongs_to(Backend::Cuda, name),
        );
        assert_ne!(is_hip, is_cuda, "{name}");
    }
}

#[test]
#[ignore = "needs AMD's headers"]
fn declarations_match_hip_6_2() {
    assert_matches(Backend::Hip, "ASYNC_HIP_HEADERS_6_2");
}

#[test]
#[ignore = "needs AMD's headers"]
fn declarations_match_hip_7_1() {
    assert_matches(Backend::Hip, "ASYNC_HIP_HEADERS_7_1");
}

#[test]
#[ignore = "needs NVIDIA's headers"]
fn declarations_match_cuda_13_0() {
    assert_matches(Backend::Cuda, "ASYNC_HIP_CUDA_HEADERS");
}

#[test]
#[ignore = "needs NVIDIA's headers"]
fn wrong_declarations_are_caught() {
    for wrong in [
        "SAME_VALUE(CU_LAUNCH_PARAM_END, 3);",
        "SAME_VALUE(CU_LAUNCH_PARAM_BUFFER_SIZE, 1);",
        "SAME_SIZE(PoolProperties, 80, 8);",
        "SAME_FIELD(Location, id, 0, 4);",
        "SAME_FUNCTION(cuInit, Word);",
        "SAME_FUNCTION(cuEventRecord, Word);",
        "SAME_FUNCTION(cuDeviceGetCount, Pointer<Word>);",
        "SAME_FUNCTION(cuStreamDestroy, Word);",
    ] {
        let log = compile(Backend::Cuda, "ASYNC_HIP_CUDA_HEADERS", wrong).expect_err(wrong);
        assert!(log.contains("static assertion failed"), "{log}");
    }
}
