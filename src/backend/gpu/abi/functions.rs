//! Every vendor function that the backend calls.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::constants::SUCCESS;
use super::declare::{Failure, Status, tables};
use super::nodes::{CudaCopyNode, CudaFillNode, CudaKernelNode, CudaNodeAttribute, HipKernelNode};
use super::types::{Code, DeviceAddress, Handle, HipProperties, PoolAccess, PoolProperties};
use crate::backend::Backend;

tables! {
    /// The functions that even a runtime that is too old has, so that we can ask for its version.
    struct Startup for Hip | Cuda {
        fn init(flags: c_uint) = hipInit | cuInit;
        fn version(version: *mut c_int) = hipRuntimeGetVersion | cuDriverGetVersion;
        fn device_count(count: *mut c_int) = hipGetDeviceCount | cuDeviceGetCount;
    }

    /// What the vendors have in common.
    struct Common for Hip | Cuda {
        fn error_name(code: Code, text: *mut *const c_char) = hipDrvGetErrorName | cuGetErrorName;
        fn error_string(code: Code, text: *mut *const c_char)
            = hipDrvGetErrorString | cuGetErrorString;
        fn exchange_capture_mode(mode: *mut c_int)
            = hipThreadExchangeStreamCaptureMode | cuThreadExchangeStreamCaptureMode;

        fn device_get(device: *mut c_int, index: c_int) = hipDeviceGet | cuDeviceGet;
        fn device_name(text: *mut c_char, capacity: c_int, device: c_int)
            = hipDeviceGetName | cuDeviceGetName;
        fn device_pci_bus(text: *mut c_char, capacity: c_int, device: c_int)
            = hipDeviceGetPCIBusId | cuDeviceGetPCIBusId;
        fn device_total_memory(bytes: *mut usize, device: c_int)
            = hipDeviceTotalMem | cuDeviceTotalMem_v2;
        fn device_attribute(value: *mut c_int, attribute: c_int, device: c_int)
            = hipDeviceGetAttribute | cuDeviceGetAttribute;
        fn device_can_access_peer(can: *mut c_int, device: c_int, peer: c_int)
            = hipDeviceCanAccessPeer | cuDeviceCanAccessPeer;

        fn priority_range(lowest: *mut c_int, highest: *mut c_int)
            = hipDeviceGetStreamPriorityRange | cuCtxGetStreamPriorityRange;
        fn stream_create(stream: *mut Handle, flags: c_uint, priority: c_int)
            = hipStreamCreateWithPriority | cuStreamCreateWithPriority;
        fn stream_destroy(stream: Handle) = hipStreamDestroy | cuStreamDestroy_v2;
        fn stream_query(stream: Handle) = hipStreamQuery | cuStreamQuery;
        fn stream_synchronize(stream: Handle) = hipStreamSynchronize | cuStreamSynchronize;
        fn stream_wait_event(stream: Handle, event: Handle, flags: c_uint)
            = hipStreamWaitEvent | cuStreamWaitEvent;

        fn event_create(event: *mut Handle, flags: c_uint)
            = hipEventCreateWithFlags | cuEventCreate;
        fn event_destroy(event: Handle) = hipEventDestroy | cuEventDestroy_v2;
        fn event_record(event: Handle, stream: Handle) = hipEventRecord | cuEventRecord;
        fn event_query(event: Handle) = hipEventQuery | cuEventQuery;
        // CUDA has a `_v2` only from 12.8.
        fn event_elapsed(milliseconds: *mut f32, from: Handle, to: Handle)
            = hipEventElapsedTime | cuEventElapsedTime;

        fn memory_info(free: *mut usize, total: *mut usize) = hipMemGetInfo | cuMemGetInfo_v2;
        fn pinned_allocate(memory: *mut *mut c_void, bytes: usize, flags: c_uint)
            = hipHostMalloc | cuMemHostAlloc;
        fn pinned_free(memory: *mut c_void) = hipHostFree | cuMemFreeHost;

        fn copy_to_device(to: DeviceAddress, from: *const c_void, bytes: usize, stream: Handle)
            = hipMemcpyHtoDAsync | cuMemcpyHtoDAsync_v2;
        fn copy_to_host(to: *mut c_void, from: DeviceAddress, bytes: usize, stream: Handle)
            = hipMemcpyDtoHAsync | cuMemcpyDtoHAsync_v2;
        fn copy_within(to: DeviceAddress, from: DeviceAddress, bytes: usize, stream: Handle)
            = hipMemcpyDtoDAsync | cuMemcpyDtoDAsync_v2;
        fn fill_8(to: DeviceAddress, value: u8, count: usize, stream: Handle)
            = hipMemsetD8Async | cuMemsetD8Async;
        fn fill_16(to: DeviceAddress, value: u16, count: usize, stream: Handle)
            = hipMemsetD16Async | cuMemsetD16Async;
        fn fill_32(to: DeviceAddress, value: u32, count: usize, stream: Handle)
            = hipMemsetD32Async | cuMemsetD32Async;

        fn module_load(module: *mut Handle, image: *const c_void)
            = hipModuleLoadData | cuModuleLoadData;
        fn module_unload(module: Handle) = hipModuleUnload | cuModuleUnload;
        fn module_function(function: *mut Handle, module: Handle, name: *const c_char)
            = hipModuleGetFunction | cuModuleGetFunction;
        fn module_global(
            address: *mut DeviceAddress, bytes: *mut usize, module: Handle, name: *const c_char,
        ) = hipModuleGetGlobal | cuModuleGetGlobal_v2;
        fn function_attribute(value: *mut c_int, attribute: c_int, function: Handle)
            = hipFuncGetAttribute | cuFuncGetAttribute;
        fn launch(
            function: Handle,
            grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint,
            shared_bytes: c_uint, stream: Handle,
            parameters: *mut *mut c_void, extra: *mut *mut c_void,
        ) = hipModuleLaunchKernel | cuLaunchKernel;

        fn graph_create(graph: *mut Handle, flags: c_uint) = hipGraphCreate | cuGraphCreate;
        fn graph_destroy(graph: Handle) = hipGraphDestroy | cuGraphDestroy;
        fn graph_instantiate(executable: *mut Handle, graph: Handle, flags: u64)
            = hipGraphInstantiateWithFlags | cuGraphInstantiateWithFlags;
        fn graph_launch(executable: Handle, stream: Handle) = hipGraphLaunch | cuGraphLaunch;
        fn executable_destroy(executable: Handle) = hipGraphExecDestroy | cuGraphExecDestroy;
    }

    struct Hip for Hip {
        fn current_device(index: *mut c_int) = hipGetDevice;
        fn set_current_device(index: c_int) = hipSetDevice;
        fn device_properties(properties: *mut HipProperties, index: c_int)
            = hipGetDevicePropertiesR0600;
        fn allocate(address: *mut DeviceAddress, bytes: usize) = hipMalloc;
        fn free(address: DeviceAddress) = hipFree;
        fn enable_peer_access(owner_index: c_int, flags: c_uint) = hipDeviceEnablePeerAccess;
        fn copy_peer(
            to: DeviceAddress, to_index: c_int, from: DeviceAddress, from_index: c_int,
            bytes: usize, stream: Handle,
        ) = hipMemcpyPeerAsync;
        fn best_block(
            grid: *mut c_int, block: *mut c_int, function: Handle,
            shared_bytes: usize, block_limit: c_int,
        ) = hipModuleOccupancyMaxPotentialBlockSize;

        fn add_kernel(
            node: *mut Handle, graph: Handle, after: *const Handle, count: usize,
            kernel: *const HipKernelNode,
        ) = hipGraphAddKernelNode;
        fn add_copy(
            node: *mut Handle, graph: Handle, after: *const Handle, count: usize,
            to: usize, from: usize, bytes: usize, kind: c_int,
        ) = hipGraphAddMemcpyNode1D;
        fn update_kernel(executable: Handle, node: Handle, kernel: *const HipKernelNode)
            = hipGraphExecKernelNodeSetParams;
        fn update_copy(
            executable: Handle, node: Handle, to: usize, from: usize, bytes: usize, kind: c_int,
        ) = hipGraphExecMemcpyNodeSetParams1D;
    }

    struct Cuda for Cuda {
        fn retain_primary_context(context: *mut Handle, device: c_int) = cuDevicePrimaryCtxRetain;
        fn current_context(context: *mut Handle) = cuCtxGetCurrent;
        fn set_current_context(context: Handle) = cuCtxSetCurrent;
        fn pool_create(pool: *mut Handle, properties: *const PoolProperties) = cuMemPoolCreate;
        fn pool_trim(pool: Handle, bytes_to_keep: usize) = cuMemPoolTrimTo;
        fn pool_set_access(pool: Handle, list: *const PoolAccess, count: usize)
            = cuMemPoolSetAccess;
        fn pool_allocate(address: *mut DeviceAddress, bytes: usize, pool: Handle, stream: Handle)
            = cuMemAllocFromPoolAsync;
        fn pool_free(address: DeviceAddress, stream: Handle) = cuMemFreeAsync;
        fn copy_peer(
            to: DeviceAddress, to_context: Handle, from: DeviceAddress, from_context: Handle,
            bytes: usize, stream: Handle,
        ) = cuMemcpyPeerAsync;
        fn register(memory: *mut c_void, bytes: usize, flags: c_uint) = cuMemHostRegister_v2;
        fn unregister(memory: *mut c_void) = cuMemHostUnregister;
        fn event_synchronize(event: Handle) = cuEventSynchronize;
        fn stream_write(stream: Handle, to: DeviceAddress, value: c_uint, flags: c_uint)
            = cuStreamWriteValue32_v2;
        fn set_function_attribute(function: Handle, attribute: c_int, value: c_int)
            = cuFuncSetAttribute;
        fn best_block(
            grid: *mut c_int, block: *mut c_int, function: Handle,
            shared_bytes_callback: usize, shared_bytes: usize, block_limit: c_int,
        ) = cuOccupancyMaxPotentialBlockSize;

        fn add_kernel(
            node: *mut Handle, graph: Handle, after: *const Handle, count: usize,
            kernel: *const CudaKernelNode,
        ) = cuGraphAddKernelNode_v2;
        fn add_copy(
            node: *mut Handle, graph: Handle, after: *const Handle, count: usize,
            copy: *const CudaCopyNode, context: Handle,
        ) = cuGraphAddMemcpyNode;
        fn add_fill(
            node: *mut Handle, graph: Handle, after: *const Handle, count: usize,
            fill: *const CudaFillNode, context: Handle,
        ) = cuGraphAddMemsetNode;
        fn update_kernel(executable: Handle, node: Handle, kernel: *const CudaKernelNode)
            = cuGraphExecKernelNodeSetParams_v2;
        fn update_copy(executable: Handle, node: Handle, copy: *const CudaCopyNode, context: Handle)
            = cuGraphExecMemcpyNodeSetParams;
        fn update_fill(executable: Handle, node: Handle, fill: *const CudaFillNode, context: Handle)
            = cuGraphExecMemsetNodeSetParams;
        fn set_node_attribute(node: Handle, attribute: c_int, value: *const CudaNodeAttribute)
            = cuGraphKernelNodeSetAttribute;
        fn node_attribute(node: Handle, attribute: c_int, value: *mut CudaNodeAttribute)
            = cuGraphKernelNodeGetAttribute;
        fn graph_upload(executable: Handle, stream: Handle) = cuGraphUpload;

        fn link_create(
            count: c_uint, options: *mut c_int, values: *mut *mut c_void, link: *mut Handle,
        ) = cuLinkCreate_v2;
        fn link_add(
            link: Handle, kind: c_int, data: *mut c_void, bytes: usize, name: *const c_char,
            count: c_uint, options: *mut c_int, values: *mut *mut c_void,
        ) = cuLinkAddData_v2;
        fn link_complete(link: Handle, cubin: *mut *mut c_void, bytes: *mut usize) = cuLinkComplete;
        fn link_destroy(link: Handle) = cuLinkDestroy;
    }

    /// Optional: older drivers work without it.
    struct Cuda12_4 for Cuda {
        fn function_load(function: Handle) = cuFuncLoad;
        fn parameter_info(function: Handle, index: usize, offset: *mut usize, size: *mut usize)
            = cuFuncGetParamInfo;
    }
}
