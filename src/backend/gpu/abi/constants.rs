//! Every vendor constant that the backend uses.

use std::ffi::{c_int, c_uint};

use super::declare::{ByVendor, constants};
use super::types::Code;

/// Both vendors run lower numbers first, and clamp them to the device's range.
pub const PRIORITY_NORMAL: c_int = 0;
pub const PRIORITY_HIGH: c_int = -1;

constants! {
    single {
        SUCCESS: Code = 0 as hipSuccess | CUDA_SUCCESS;
        OUT_OF_MEMORY: Code = 2 as hipErrorOutOfMemory | CUDA_ERROR_OUT_OF_MEMORY;
        DEINITIALIZED: Code = 4 as hipErrorDeinitialized | CUDA_ERROR_DEINITIALIZED;
        NOT_FOUND: Code = 500 as hipErrorNotFound | CUDA_ERROR_NOT_FOUND;
        NOT_READY: Code = 600 as hipErrorNotReady | CUDA_ERROR_NOT_READY;
        PEER_ALREADY_ENABLED: Code = 704 as hipErrorPeerAccessAlreadyEnabled;
        NOT_SUPPORTED: Code = 801 as hipErrorNotSupported | CUDA_ERROR_NOT_SUPPORTED;

        CAPTURE_MODE_RELAXED: c_int =
            2 as hipStreamCaptureModeRelaxed | CU_STREAM_CAPTURE_MODE_RELAXED;
        STREAM_NON_BLOCKING: c_uint = 1 as hipStreamNonBlocking | CU_STREAM_NON_BLOCKING;
        EVENT_DEFAULT: c_uint = 0 as hipEventDefault | CU_EVENT_DEFAULT;
        EVENT_DISABLE_TIMING: c_uint = 2 as hipEventDisableTiming | CU_EVENT_DISABLE_TIMING;

        PINNED_PORTABLE: c_uint = 1 as hipHostMallocPortable | CU_MEMHOSTALLOC_PORTABLE;
        PINNED_MAPPED: c_uint = 2 as hipHostMallocMapped | CU_MEMHOSTALLOC_DEVICEMAP;
        NODE_DEVICE_UPDATABLE: c_int = 13 as CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE;
        REGISTER_PORTABLE: c_uint = 1 as CU_MEMHOSTREGISTER_PORTABLE;
        REGISTER_MAPPED: c_uint = 2 as CU_MEMHOSTREGISTER_DEVICEMAP;
        REGISTERS_AT_SAME_ADDRESS: c_int =
            91 as CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM;
        POOL_RESIDENT: c_int = 1 as CU_MEM_ALLOCATION_TYPE_PINNED;
        POOL_NOT_EXPORTED: c_int = 0 as CU_MEM_HANDLE_TYPE_NONE;
        LOCATION_DEVICE: c_int = 1 as CU_MEM_LOCATION_TYPE_DEVICE;
        ACCESS_READ_WRITE: c_int = 3 as CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        HAS_POOLS: c_int = 115 as CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;

        COMPUTE_CAPABILITY_MAJOR: c_int = 75 as CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
        COMPUTE_CAPABILITY_MINOR: c_int = 76 as CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;

        FUNCTION_MAX_THREADS: c_int = 0 as HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
            | CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        FUNCTION_STATIC_SHARED_BYTES: c_int =
            1 as HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES | CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES;
        FUNCTION_MAX_DYNAMIC_SHARED_BYTES: c_int =
            8 as CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        FUNCTION_CLUSTER_WIDTH: c_int = 11 as CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH;

        LAUNCH_BUFFER_POINTER: usize =
            1 as HIP_LAUNCH_PARAM_BUFFER_POINTER | CU_LAUNCH_PARAM_BUFFER_POINTER;
        LAUNCH_BUFFER_SIZE: usize = 2 as HIP_LAUNCH_PARAM_BUFFER_SIZE | CU_LAUNCH_PARAM_BUFFER_SIZE;

        COPY_TO_DEVICE: c_int = 1 as hipMemcpyHostToDevice;
        COPY_TO_HOST: c_int = 2 as hipMemcpyDeviceToHost;
        COPY_WITHIN: c_int = 3 as hipMemcpyDeviceToDevice;
        MEMORY_HOST: c_int = 1 as CU_MEMORYTYPE_HOST;
        MEMORY_DEVICE: c_int = 2 as CU_MEMORYTYPE_DEVICE;

        LINK_INPUT_PTX: c_int = 1 as CU_JIT_INPUT_PTX;
        LINK_ERROR_LOG: c_int = 5 as CU_JIT_ERROR_LOG_BUFFER;
        LINK_ERROR_LOG_BYTES: c_int = 6 as CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;
    }

    by_vendor {
        LAUNCH_END: usize = 3 as HIP_LAUNCH_PARAM_END | 0 as CU_LAUNCH_PARAM_END;

        MAX_THREADS_PER_BLOCK: c_int = 56 as hipDeviceAttributeMaxThreadsPerBlock
            | 1 as CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        MAX_BLOCK_X: c_int =
            26 as hipDeviceAttributeMaxBlockDimX | 2 as CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X;
        MAX_BLOCK_Y: c_int =
            27 as hipDeviceAttributeMaxBlockDimY | 3 as CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y;
        MAX_BLOCK_Z: c_int =
            28 as hipDeviceAttributeMaxBlockDimZ | 4 as CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z;
        MAX_GRID_X: c_int =
            29 as hipDeviceAttributeMaxGridDimX | 5 as CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X;
        MAX_GRID_Y: c_int =
            30 as hipDeviceAttributeMaxGridDimY | 6 as CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y;
        MAX_GRID_Z: c_int =
            31 as hipDeviceAttributeMaxGridDimZ | 7 as CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z;
        /// On CUDA, the most that a function can opt in to. HIP needs no opting in.
        MAX_SHARED_BYTES: c_int = 74 as hipDeviceAttributeMaxSharedMemoryPerBlock
            | 97 as CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        WARP_SIZE: c_int = 87 as hipDeviceAttributeWarpSize | 10 as CU_DEVICE_ATTRIBUTE_WARP_SIZE;
        COMPUTE_UNITS: c_int = 63 as hipDeviceAttributeMultiprocessorCount
            | 16 as CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
    }

    code_sets {
        /// The toolkit's stub library exists only to be linked against.
        NO_DEVICE = [
            100 as hipErrorNoDevice | CUDA_ERROR_NO_DEVICE,
            34 as CUDA_ERROR_STUB_LIBRARY,
        ];

        /// What a runtime's start returns when the list of visible devices is wrong.
        INVALID_DEVICE = [101 as hipErrorInvalidDevice | CUDA_ERROR_INVALID_DEVICE,];

        /// What a query can return beside another thread's graph capture, on a runtime that ignores
        /// relaxed capture mode. The work goes on.
        CAPTURE_CONFLICT = [
            900 as hipErrorStreamCaptureUnsupported | CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            901 as hipErrorStreamCaptureInvalidated | CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
        ];
        /// What loading a module returns when the module is to blame.
        BAD_MODULE = [
            200 as hipErrorInvalidImage | CUDA_ERROR_INVALID_IMAGE,
            209 as hipErrorNoBinaryForGpu | CUDA_ERROR_NO_BINARY_FOR_GPU,
            218 as hipErrorInvalidKernelFile | CUDA_ERROR_INVALID_PTX,
            222 as CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            300 as hipErrorInvalidSource | CUDA_ERROR_INVALID_SOURCE,
            302 as hipErrorSharedObjectSymbolNotFound | CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND,
            303 as hipErrorSharedObjectInitFailed | CUDA_ERROR_SHARED_OBJECT_INIT_FAILED,
            500 as hipErrorNotFound | CUDA_ERROR_NOT_FOUND,
        ];

        /// The errors that end a HIP device.
        HIP_FAULTS = [
            214 as hipErrorECCNotCorrectable,
            700 as hipErrorIllegalAddress,
            702 as hipErrorLaunchTimeOut,
            710 as hipErrorAssert,
            719 as hipErrorLaunchFailure,
        ];

        /// The errors that end a CUDA context.
        CUDA_FAULTS = [
            214 as CUDA_ERROR_ECC_UNCORRECTABLE,
            220 as CUDA_ERROR_NVLINK_UNCORRECTABLE,
            226 as CUDA_ERROR_CONTAINED,
            700 as CUDA_ERROR_ILLEGAL_ADDRESS,
            702 as CUDA_ERROR_LAUNCH_TIMEOUT,
            709 as CUDA_ERROR_CONTEXT_IS_DESTROYED,
            710 as CUDA_ERROR_ASSERT,
            714 as CUDA_ERROR_HARDWARE_STACK_ERROR,
            715 as CUDA_ERROR_ILLEGAL_INSTRUCTION,
            716 as CUDA_ERROR_MISALIGNED_ADDRESS,
            717 as CUDA_ERROR_INVALID_ADDRESS_SPACE,
            718 as CUDA_ERROR_INVALID_PC,
            719 as CUDA_ERROR_LAUNCH_FAILED,
            721 as CUDA_ERROR_TENSOR_MEMORY_LEAK,
            810 as CUDA_ERROR_MPS_CLIENT_TERMINATED,
            911 as CUDA_ERROR_EXTERNAL_DEVICE,
        ];
    }
}
