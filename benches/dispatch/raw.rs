//! The baseline: the vendor's driver, called directly. A failed call ends the benchmark.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{self, null_mut};

use async_hip::{Backend, DeviceId};
use libloading::Library;

use crate::Result;
use crate::rig::BLOCK;

type Handle = usize;

macro_rules! functions {
    ($($name:ident = $cuda:literal | $hip:literal ($($parameter:ty),*);)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Functions {
            fn resolve(library: &'static Library, is_cuda: bool) -> Result<Self> {
                // SAFETY: these are the vendors' own signatures, and the library is never closed.
                Ok(unsafe { Self { $($name: *library.get(if is_cuda { $cuda } else { $hip })?,)* } })
            }
        }
    };
}

functions! {
    retain = "cuDevicePrimaryCtxRetain" | "hipDevicePrimaryCtxRetain" (*mut Handle, c_int);
    push = "cuCtxPushCurrent_v2" | "hipCtxPushCurrent" (Handle);
    pop = "cuCtxPopCurrent_v2" | "hipCtxPopCurrent" (*mut Handle);
    create_stream = "cuStreamCreate" | "hipStreamCreateWithFlags" (*mut Handle, c_uint);
    synchronize = "cuStreamSynchronize" | "hipStreamSynchronize" (Handle);
    load = "cuModuleLoadData" | "hipModuleLoadData" (*mut Handle, *const u64);
    function = "cuModuleGetFunction" | "hipModuleGetFunction" (*mut Handle, Handle, *const c_char);
    allocate = "cuMemAlloc_v2" | "hipMalloc" (*mut Handle, usize);
    allocate_pinned = "cuMemHostAlloc" | "hipHostMalloc" (*mut *mut u8, usize, c_uint);
    upload = "cuMemcpyHtoDAsync_v2" | "hipMemcpyHtoDAsync" (Handle, *const u8, usize, Handle);
    download = "cuMemcpyDtoHAsync_v2" | "hipMemcpyDtoHAsync" (*mut u8, Handle, usize, Handle);
    launch = "cuLaunchKernel" | "hipModuleLaunchKernel" (
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );
}

#[track_caller]
fn check(status: c_int) {
    assert_eq!(status, 0, "a raw driver call failed");
}

#[derive(Clone, Copy, Default)]
pub struct RawKernel(Handle);

/// Device memory that is never freed.
#[derive(Clone, Copy, Default)]
pub struct RawMemory {
    address: Handle,
    bytes: usize,
}

pub struct Raw {
    api: Functions,
    context: Handle,
    stream: Handle,
    total: RawMemory,
    pub count: RawKernel,
    pub busy: RawKernel,
}

impl Raw {
    pub fn new(device: DeviceId, image: &[u8]) -> Result<Self> {
        let is_cuda = device.backend() == Backend::Cuda;
        let names: &[&str] = match is_cuda {
            true => &["libcuda.so.1"],
            false => &["libamdhip64.so.7", "libamdhip64.so.6"],
        };
        // SAFETY: the library under test has loaded and initialised it already.
        let library = names
            .iter()
            .find_map(|name| unsafe { Library::new(*name) }.ok());
        let library = Box::leak(Box::new(
            library.ok_or("the driver's library was not found")?,
        ));
        let mut raw = Self {
            api: Functions::resolve(library, is_cuda)?,
            context: 0,
            stream: 0,
            total: RawMemory::default(),
            count: RawKernel::default(),
            busy: RawKernel::default(),
        };
        // SAFETY: the pointer is to a field.
        check(unsafe { (raw.api.retain)(&mut raw.context, c_int::try_from(device.index())?) });

        let entered = raw.enter();
        let (stream, total) = (entered.create_stream(), entered.allocate(size_of::<u64>()));
        let [count, busy] = entered.load(image, [c"count", c"busy"]);
        drop(entered);
        (raw.stream, raw.total, raw.count, raw.busy) = (stream, total, count, busy);
        raw.enter().upload(total, &[0; size_of::<u64>()]);
        Ok(raw)
    }

    /// Makes the context current, outside what is timed. It is taken away again afterwards, so
    /// that the library gains nothing by it.
    pub fn enter(&self) -> Entered<'_> {
        // SAFETY: the context is retained.
        check(unsafe { (self.api.push)(self.context) });
        Entered(self, ptr::null())
    }
}

/// The pointer keeps it on its thread.
pub struct Entered<'a>(&'a Raw, #[expect(dead_code)] *const ());

impl Entered<'_> {
    fn create_stream(&self) -> Handle {
        const NON_BLOCKING: c_uint = 1;
        let mut stream = 0;
        // SAFETY: the pointer is to a local.
        check(unsafe { (self.0.api.create_stream)(&mut stream, NON_BLOCKING) });
        stream
    }

    fn load<const N: usize>(&self, image: &[u8], names: [&CStr; N]) -> [RawKernel; N] {
        let aligned = vec![0_u64; image.len() / 8 + 1].leak();
        bytemuck::cast_slice_mut(aligned)[..image.len()].copy_from_slice(image);
        let mut module = 0;
        // SAFETY: the image is our own source, compiled, and is never freed.
        check(unsafe { (self.0.api.load)(&mut module, aligned.as_ptr()) });
        names.map(|name| {
            let mut function = 0;
            // SAFETY: the pointers are to a local and a C string.
            check(unsafe { (self.0.api.function)(&mut function, module, name.as_ptr()) });
            RawKernel(function)
        })
    }

    pub fn allocate(&self, bytes: usize) -> RawMemory {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        check(unsafe { (self.0.api.allocate)(&mut address, bytes) });
        RawMemory { address, bytes }
    }

    pub fn allocate_pinned(&self, bytes: usize) -> &'static mut [u8] {
        let mut memory = null_mut();
        // SAFETY: the memory is zeroed before it is borrowed, and never freed.
        unsafe {
            check((self.0.api.allocate_pinned)(&mut memory, bytes, 0));
            memory.write_bytes(0, bytes);
            std::slice::from_raw_parts_mut(memory, bytes)
        }
    }

    #[inline]
    pub fn launch(&self, kernel: RawKernel, mut amount: u32) {
        let Raw {
            api, stream, total, ..
        } = self.0;
        let (mut address, mut len) = (total.address, 1_usize);
        let mut arguments: [*mut c_void; 3] = [
            (&raw mut address).cast(),
            (&raw mut len).cast(),
            (&raw mut amount).cast(),
        ];
        let arguments = arguments.as_mut_ptr();
        // SAFETY: both kernels take these three parameters.
        check(unsafe {
            (api.launch)(
                kernel.0,
                1,
                1,
                1,
                BLOCK,
                1,
                1,
                0,
                *stream,
                arguments,
                null_mut(),
            )
        });
    }

    #[inline]
    pub fn synchronize(&self) {
        // SAFETY: the stream is never destroyed.
        check(unsafe { (self.0.api.synchronize)(self.0.stream) });
    }

    pub fn upload(&self, into: RawMemory, host: &[u8]) {
        assert_eq!(host.len(), into.bytes);
        // SAFETY: the sizes agree, and the copy is waited for.
        check(unsafe {
            (self.0.api.upload)(into.address, host.as_ptr(), into.bytes, self.0.stream)
        });
        self.synchronize();
    }

    pub fn download(&self, from: RawMemory, host: &mut [u8]) {
        assert_eq!(host.len(), from.bytes);
        let host = host.as_mut_ptr();
        // SAFETY: the sizes agree, and the copy is waited for.
        check(unsafe { (self.0.api.download)(host, from.address, from.bytes, self.0.stream) });
        self.synchronize();
    }

    pub fn total(&self) -> u64 {
        let mut bytes = [0; size_of::<u64>()];
        self.download(self.0.total, &mut bytes);
        u64::from_ne_bytes(bytes)
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        // SAFETY: `enter` has pushed a context on this thread.
        check(unsafe { (self.0.api.pop)(&mut 0) });
    }
}
