//! The driver's entry points, under each vendor's name.

use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::Library;

use crate::Result;

pub type Handle = usize;

macro_rules! functions {
    ($($name:ident = $cuda:literal | $hip:literal ($($parameter:ty),*);)*) => {
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Functions {
            pub fn resolve(library: &'static Library, is_cuda: bool) -> Result<Self> {
                // SAFETY: these are the vendors' own signatures, and the library is never closed.
                Ok(unsafe { Self { $($name: *library.get(if is_cuda { $cuda } else { $hip })?,)* } })
            }
        }
    };
}

functions! {
    init = "cuInit" | "hipInit" (c_uint);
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
    create_event = "cuEventCreate" | "hipEventCreateWithFlags" (*mut Handle, c_uint);
    record = "cuEventRecord" | "hipEventRecord" (Handle, Handle);
    synchronize_event = "cuEventSynchronize" | "hipEventSynchronize" (Handle);
    wait = "cuStreamWaitEvent" | "hipStreamWaitEvent" (Handle, Handle, c_uint);
    begin_capture = "cuStreamBeginCapture_v2" | "hipStreamBeginCapture" (Handle, c_int);
    end_capture = "cuStreamEndCapture" | "hipStreamEndCapture" (Handle, *mut Handle);
    instantiate = "cuGraphInstantiateWithFlags" | "hipGraphInstantiateWithFlags" (*mut Handle, Handle, u64);
    launch_graph = "cuGraphLaunch" | "hipGraphLaunch" (Handle, Handle);
    call_back = "cuLaunchHostFunc" | "hipLaunchHostFunc" (
        Handle, unsafe extern "C" fn(*mut c_void), *mut c_void
    );
    launch = "cuLaunchKernel" | "hipModuleLaunchKernel" (
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );
}

#[track_caller]
pub fn check(status: c_int) {
    assert_eq!(status, 0, "a raw driver call failed");
}
