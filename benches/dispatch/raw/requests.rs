//! Requests that are a list of launches between two copies, each on a stream of its own.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::{self, null_mut};

use async_hip::Shape;

use super::kernels::pointer;
use super::{Entered, Handle, RawEvent, RawGraph, RawKernel, RawMemory, RawStream, check};
use crate::Result;

const MAX_ARGUMENTS: usize = 10;

/// A launch as plain data.
#[derive(Clone, Copy)]
pub struct RawLaunch {
    /// An index into a list of kernels.
    pub kernel: usize,
    pub grid: (u32, u32, u32),
    pub block: u32,
    /// A parameter of 32 bits takes the low half of its value.
    arguments: [u64; MAX_ARGUMENTS],
    argument_count: usize,
}

impl RawLaunch {
    pub fn new(kernel: usize, shape: Shape, values: &[u64]) -> Self {
        let mut arguments = [0; MAX_ARGUMENTS];
        arguments[..values.len()].copy_from_slice(values);
        let (grid, block) = (shape.grid(), shape.block());
        Self {
            kernel,
            grid: (grid.x as u32, grid.y as u32, grid.z as u32),
            block: block.x as u32,
            arguments,
            argument_count: values.len(),
        }
    }

    pub fn arguments(&self) -> &[u64] {
        &self.arguments[..self.argument_count]
    }

    fn pointers(&self) -> [*mut c_void; MAX_ARGUMENTS] {
        let mut pointers = [null_mut(); MAX_ARGUMENTS];
        for (slot, argument) in pointers.iter_mut().zip(self.arguments()) {
            *slot = pointer(argument);
        }
        pointers
    }
}

/// CUDA's `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
struct NodeParameters {
    function: Handle,
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
}

type CreateGraph = unsafe extern "C" fn(*mut Handle, c_uint) -> c_int;
type AddNode =
    unsafe extern "C" fn(*mut Handle, Handle, *const Handle, usize, *const NodeParameters) -> c_int;
type SetNode = unsafe extern "C" fn(Handle, Handle, *const NodeParameters) -> c_int;

/// A chain of launches whose arguments can be set again. Only CUDA has it here, since HIP's
/// updates leak memory.
pub struct UpdatableGraph {
    pub graph: RawGraph,
    nodes: Vec<Handle>,
    set_node: SetNode,
}

fn with_parameters(kernels: &[RawKernel], launch: &RawLaunch, call: impl FnOnce(&NodeParameters)) {
    let mut pointers = launch.pointers();
    call(&NodeParameters {
        function: kernels[launch.kernel].0,
        grid: launch.grid.into(),
        block: [launch.block, 1, 1],
        shared_bytes: 0,
        arguments: pointers.as_mut_ptr(),
        extra: null_mut(),
    });
}

impl Entered<'_> {
    /// A thread that waits for this event sleeps instead of spinning.
    pub fn create_blocking_event(&self) -> RawEvent {
        const BLOCKING_WITHOUT_TIMING: c_uint = 3;
        let mut event = 0;
        // SAFETY: the pointer is to a local.
        check(unsafe { (self.0.api.create_event)(&mut event, BLOCKING_WITHOUT_TIMING) });
        RawEvent(event)
    }

    #[inline]
    pub fn synchronize_event(&self, event: RawEvent) {
        // SAFETY: the event lives for ever.
        check(unsafe { (self.0.api.synchronize_event)(event.0) });
    }

    pub fn load_kernels(&self, image: &[u8], names: &[&str]) -> Result<Vec<RawKernel>> {
        let module = self.load(image);
        (names.iter().map(|name| Ok(self.kernel(module, name)?))).collect()
    }

    /// # Safety
    ///
    /// The launch suits its kernel, and stays within its memory.
    #[inline]
    pub unsafe fn launch_from(&self, stream: RawStream, kernels: &[RawKernel], launch: &RawLaunch) {
        let (kernel, (x, y, z), block) = (kernels[launch.kernel].0, launch.grid, launch.block);
        let mut pointers = launch.pointers();
        let (call, list) = (self.0.api.launch, pointers.as_mut_ptr());
        // SAFETY: the caller's promise.
        check(unsafe { call(kernel, x, y, z, block, 1, 1, 0, stream.0, list, null_mut()) });
    }

    /// # Safety
    ///
    /// `host` stays valid and unchanged until the copy has run.
    #[inline]
    pub unsafe fn start_upload(&self, stream: RawStream, into: RawMemory, host: &[u8]) {
        assert!(host.len() <= into.bytes);
        // SAFETY: it fits, and the caller's promise.
        check(unsafe { (self.0.api.upload)(into.address, host.as_ptr(), host.len(), stream.0) });
    }

    /// # Safety
    ///
    /// `host` stays valid and unused until the copy has run.
    #[inline]
    pub unsafe fn start_download(&self, stream: RawStream, from: RawMemory, host: &mut [u8]) {
        assert_eq!(host.len(), from.bytes);
        let host = host.as_mut_ptr();
        // SAFETY: the sizes agree, and the caller's promise.
        check(unsafe { (self.0.api.download)(host, from.address, from.bytes, stream.0) });
    }

    /// # Safety
    ///
    /// As for `launch_from`, for each launch.
    pub unsafe fn build_updatable(
        &self,
        kernels: &[RawKernel],
        launches: &[RawLaunch],
    ) -> Result<UpdatableGraph> {
        let (library, mut graph, mut executable) = (self.0.library, 0, 0);
        let mut nodes = Vec::new();
        // SAFETY: these are the vendor's own signatures, the pointers are to locals, and the
        // caller vouches for the launches.
        unsafe {
            let add_node = library.get::<AddNode>("cuGraphAddKernelNode")?;
            check(library.get::<CreateGraph>("cuGraphCreate")?(&mut graph, 0));
            for launch in launches {
                let (before, count) =
                    (nodes.last().map(|node| (ptr::from_ref(node), 1))).unwrap_or((ptr::null(), 0));
                let mut node = 0;
                with_parameters(kernels, launch, |parameters| {
                    check(add_node(&mut node, graph, before, count, parameters));
                });
                nodes.push(node);
            }
            check((self.0.api.instantiate)(&mut executable, graph, 0));
            Ok(UpdatableGraph {
                graph: RawGraph(executable),
                nodes,
                set_node: *library.get("cuGraphExecKernelNodeSetParams")?,
            })
        }
    }

    /// # Safety
    ///
    /// As for `launch_from`, for each launch.
    pub unsafe fn update(
        &self,
        graph: &UpdatableGraph,
        kernels: &[RawKernel],
        launches: &[RawLaunch],
    ) {
        assert_eq!(graph.nodes.len(), launches.len());
        for (&node, launch) in graph.nodes.iter().zip(launches) {
            with_parameters(kernels, launch, |parameters| {
                // SAFETY: the node is of this graph, and the caller vouches for the launch.
                check(unsafe { (graph.set_node)(graph.graph.0, node, parameters) });
            });
        }
    }
}
