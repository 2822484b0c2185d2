//! Loading real code objects, and launching from them.

use super::assert_mentions;
use super::memory::download;
use super::mock::{Bound, with_mock};
use crate::backend::{Backend, Driver, Geometry, KernelSymbol, LoadedModule, Priority};
use crate::compile::{Source, image_for};
use crate::error::{Error, Result};

const SOURCE: &str = r#"
    __device__ unsigned char counters[3] = {1, 2, 3};

    extern "C" __global__ void reverse(float* values, int count) {
        __shared__ float tile[256];
        tile[threadIdx.x] = values[threadIdx.x];
        __syncthreads();
        values[threadIdx.x] = tile[count - 1 - threadIdx.x];
    }

    extern "C" __global__ void tick() { counters[threadIdx.x]++; }
"#;

fn load(gpu: &dyn Driver, image: &[u8]) -> Result<LoadedModule> {
    // SAFETY: the device is bound, and the mock runs no code.
    unsafe { gpu.load(image) }
}

fn compile(gpu: &dyn Driver) -> Vec<u8> {
    let unit =
        crate::compile::TranslationUnit::prepare(&Source::new(SOURCE), Backend::Hip).unwrap();
    gpu.compile(&unit).unwrap().image
}

fn kernel<'a>(module: &'a LoadedModule, name: &str) -> &'a KernelSymbol {
    let found = module.kernels.iter().find(|kernel| kernel.symbol == name);
    found.expect(name)
}

#[test]
#[ignore = "needs the mock HIP runtime and hiprtc"]
fn each_load_resolves_everything_and_keeps_its_own_image() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(1);
        let mut shifted = [&[0], &*compile(&*gpu)].concat();
        let modules = [(); 2].map(|()| load(&*gpu, &shifted[1..]).unwrap());
        shifted.fill(0);

        assert_ne!(modules[0].globals[0].address, modules[1].globals[0].address);
        for module in modules {
            let reverse = kernel(&module, "reverse");
            let places = reverse.parameters.iter().map(|it| (it.offset, it.size));
            assert_eq!(places.collect::<Vec<_>>(), [(0, 8), (8, 4)]);
            assert_eq!(reverse.max_threads_per_block, 1024);
            assert_eq!(reverse.max_dynamic_shared_bytes, 63 << 10);
            assert_eq!(kernel(&module, "tick").max_dynamic_shared_bytes, 64 << 10);

            let [global] = &module.globals[..] else {
                panic!("{:?}", module.globals);
            };
            assert_eq!((&*global.symbol, global.bytes), ("counters", 3));
            assert_eq!(download(&*gpu, global.address), [1, 2, 3]);
            // SAFETY: the device is bound, and nothing was launched.
            unsafe { gpu.unload(module.handle) };
        }
        assert_eq!(mock.live(c"modules"), 0);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime and hiprtc"]
fn a_launch_passes_its_shape_and_arguments() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(1);
        let module = load(&*gpu, &compile(&*gpu)).unwrap();
        let stream = gpu.create_stream(Priority::Normal).unwrap();
        let geometry = Geometry {
            grid: [2, 3, 4],
            block: [5, 6, 7],
            shared_bytes: 8,
        };
        for (name, arguments) in [("reverse", &b"pointer!four"[..]), ("tick", &[])] {
            let function = kernel(&module, name).function;
            // SAFETY: the device is bound, and the mock runs no code.
            unsafe { gpu.launch(stream, function, &geometry, arguments) }.unwrap();
            let launch = mock.last_launch();
            assert_eq!(launch.function().to_str(), Ok(name));
            assert_eq!(launch.arguments(), arguments);
            assert_eq!((launch.grid, launch.block), (geometry.grid, geometry.block));
            assert_eq!((launch.shared_bytes, launch.device), (8, 1));
        }
    });
}

#[test]
#[ignore = "needs the mock HIP runtime and hiprtc"]
fn a_bad_image_never_reaches_the_driver() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(0);
        let whole = compile(&*gpu);
        let foreign = image_for(Backend::Hip, "gfx1100", &Source::new(SOURCE)).unwrap();
        let ptx = b".version 8.0\n.target sm_90\n.address_size 64\n";
        for image in [&[], &whole[..whole.len() / 2], &foreign, ptx] {
            let error = load(&*gpu, image).unwrap_err();
            assert!(matches!(error, Error::InvalidModule { .. }), "{error}");
        }
        assert_eq!(mock.calls(c"hipModuleLoadData"), 0);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime and hiprtc"]
fn a_failed_load_leaves_nothing_loaded() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(0);
        let image = compile(&*gpu);
        for (function, code, phrase) in [
            (c"hipModuleLoadData", 209, "not a module for this device"),
            (c"hipModuleLoadData", 2, "out of device memory"),
            (c"hipModuleGetFunction", 500, "not a module for this device"),
            (c"hipFuncGetAttribute", 1, "hipFuncGetAttribute failed"),
            (c"hipModuleGetGlobal", 1999, "hipModuleGetGlobal failed"),
        ] {
            mock.fail_next(function, code);
            assert_mentions(&load(&*gpu, &image).unwrap_err(), &[phrase]);
            assert_eq!(mock.live(c"modules"), 0);
        }
    });
}

#[test]
#[ignore = "needs the mock HIP runtime and hiprtc"]
fn a_global_that_the_driver_does_not_find_is_skipped() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(0);
        let image = compile(&*gpu);
        mock.fail_next(c"hipModuleGetGlobal", 500);
        assert!(load(&*gpu, &image).unwrap().globals.is_empty());
    });
}
