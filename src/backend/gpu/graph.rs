//! Builds a graph node by node, and launches it. Every function here needs the device bound.

use std::ptr;

use super::abi::constants::{
    FUNCTION_CLUSTER_WIDTH, NOT_SUPPORTED, PRIORITY_HIGH, STREAM_NON_BLOCKING,
};
use super::abi::types::Handle;
use super::abi::{Failure, Status};
use super::built_in::BuiltIn;
use super::context::Context;
use super::module;
use super::node::{self, Place};
use super::node_table::NodeTable;
use super::printers;
use super::runtime::{Runtime, Vendor};
use crate::backend::{
    DeviceInfo, Geometry, GraphNode, Quirk, RawFunction, RawGraph, RawStream, Step,
};
use crate::error::Result;

/// Where updates leak, each is reported to take some 6 KiB of device memory until the graph is
/// destroyed. So a graph leaks about 6 MiB, and what one more replay's updates take.
const LEAKY_UPDATE_LIMIT: usize = 1024;

/// Makes and updates the graphs of one device.
pub(super) struct Graphs {
    runtime: &'static Runtime,
    device: usize,
    context: Handle,
    /// Absent on HIP, which prepares a graph when it is instantiated.
    upload_stream: Option<Handle>,
    pub built_in: Option<BuiltIn>,
}

/// What a [`RawGraph`] points to. Dropping it destroys the graph.
struct Graph {
    runtime: &'static Runtime,
    /// An update names its node by the handle in here, so this outlives instantiation.
    template: Handle,
    nodes: Vec<Handle>,
    /// What each node launches, if anything.
    kernels: Vec<Option<NodeKernel>>,
    /// Null until the template is complete.
    executable: Handle,
    /// Present if the device updates the nodes. The one that does so is not listed here.
    table: Option<NodeTable>,
    /// The driver has updated one of those nodes since the last launch.
    needs_upload: bool,
}

#[derive(Clone, Copy)]
struct NodeKernel {
    function: RawFunction,
    /// It has `__cluster_dims__`, which an update is not documented to carry over to the node.
    is_clustered: bool,
    /// The kernel that the node was instantiated with can call `printf`.
    prints: bool,
}

impl Graphs {
    pub(super) fn of(runtime: &'static Runtime, info: &DeviceInfo) -> Result<Self> {
        let index = info.id.index();
        let built_in = *runtime.devices[index].built_in.get_or_init(|| {
            let warn =
                |error: &_| tracing::warn!(%error, "no launch will go through a one-node graph");
            // SAFETY: the code is our own.
            let load = |image: &[u8]| unsafe { module::load(runtime, info, image) };
            BuiltIn::load(runtime.version, info, load)
                .inspect_err(warn)
                .ok()?
        });
        let mut upload_stream = runtime.devices[index].upload_stream.lock();
        if upload_stream.is_none() && matches!(runtime.vendor, Vendor::Cuda(..)) {
            let (mut stream, flags) = (0, STREAM_NON_BLOCKING);
            // SAFETY: the pointer is to a local.
            let status = unsafe { runtime.api.stream_create(&mut stream, flags, PRIORITY_HIGH) };
            runtime.check(status)?;
            *upload_stream = Some(stream);
        }
        Ok(Self {
            runtime,
            device: index,
            context: Context::of(runtime, index)?.handle,
            upload_stream: *upload_stream,
            built_in,
        })
    }

    /// # Safety
    ///
    /// As for [`Driver::create_graph`](crate::backend::Driver::create_graph).
    pub(super) unsafe fn create(&self, nodes: &[GraphNode<'_>]) -> Result<RawGraph> {
        // SAFETY: the caller's promise.
        self.instantiate(unsafe { self.describe(nodes) }?)
    }

    /// A chain whose nodes the device updates, if this device and these steps allow that.
    ///
    /// # Safety
    ///
    /// As for [`Driver::create_chain`](crate::backend::Driver::create_chain).
    pub(super) unsafe fn create_with_table(&self, steps: &[Step<'_>]) -> Option<RawGraph> {
        let (built_in, Vendor::Cuda(cuda, _)) = (self.built_in?, &self.runtime.vendor) else {
            return None;
        };
        let update_nodes = built_in
            .update_nodes
            .filter(|_| steps.iter().all(Step::is_small))?;
        let size = |&step: &Step<'_>| built_in.as_launch(step, |it| launch_of(it).1.len());
        let sizes = Vec::from_iter(steps.iter().map(size));
        let mut table = NodeTable::new(self.runtime, self.device, &sizes)?;
        let described = table.with_launch(update_nodes, |first| {
            let all = Vec::from_iter([first].into_iter().chain(steps.iter().copied()));
            // SAFETY: the caller's promise, and the graph keeps the table.
            GraphNode::with_chain(all.into_iter(), |nodes| unsafe { self.describe(nodes) })
        });
        let mut graph = described.ok()?;
        graph.nodes.remove(0);
        graph.kernels.remove(0);
        if graph
            .kernels
            .iter()
            .flatten()
            .any(|it| it.is_clustered || it.prints)
        {
            return None;
        }
        for (index, (&node, &step)) in graph.nodes.iter().zip(steps).enumerate() {
            // SAFETY: the node is the template's.
            table.set_node(index, unsafe { node::share_with_device(cuda, node) }.ok()?);
            built_in.as_launch(step, |step| {
                let (geometry, arguments) = launch_of(step);
                table.set_launch(index, geometry, arguments)
            });
        }
        graph.table = Some(table);
        self.instantiate(graph).ok()
    }

    /// # Safety
    ///
    /// As for [`create`](Self::create).
    unsafe fn describe(&self, nodes: &[GraphNode<'_>]) -> Result<Box<Graph>> {
        let runtime = self.runtime;
        let mut template = 0;
        // SAFETY: the pointer is to a local.
        runtime.check(unsafe { runtime.api.graph_create(&mut template, 0) })?;
        let mut graph = Box::new(Graph {
            runtime,
            template,
            nodes: Vec::with_capacity(nodes.len()),
            kernels: Vec::with_capacity(nodes.len()),
            executable: 0,
            table: None,
            needs_upload: false,
        });

        let mut after = Vec::new();
        for node in nodes {
            after.clear();
            after.extend(node.after.iter().map(|&index| graph.nodes[index]));
            let mut handle = 0;
            let place = Place::New {
                node: &mut handle,
                template,
                after: &after,
            };
            let add = |step: Step<'_>| -> Result<Option<NodeKernel>> {
                // SAFETY: the nodes are the template's. The caller answers for the step.
                runtime.check(unsafe { node::set(runtime, self.context, place, step) })?;
                Ok(match step {
                    // SAFETY: the caller's promise.
                    Step::Launch { function, .. } => Some(unsafe { self.inspect(function) }),
                    _ => None,
                })
            };
            let kernel = match self.built_in.filter(|_| node.step.is_small()) {
                Some(built_in) => built_in.as_launch(node.step, add),
                None => add(node.step),
            }?;
            graph.nodes.push(handle);
            graph.kernels.push(kernel);
        }
        Ok(graph)
    }

    fn instantiate(&self, mut graph: Box<Graph>) -> Result<RawGraph> {
        let (runtime, template, mut executable) = (self.runtime, graph.template, 0);
        // SAFETY: the pointer is to a local, and the template is live.
        runtime.check(unsafe { runtime.api.graph_instantiate(&mut executable, template, 0) })?;
        graph.executable = executable;
        if let (Vendor::Cuda(cuda, _), Some(stream)) = (&runtime.vendor, self.upload_stream) {
            // SAFETY: both handles are live. CUDA orders launches behind the upload.
            runtime.check(unsafe { cuda.graph_upload(executable, stream) })?;
        }
        Ok(RawGraph(Box::into_raw(graph).expose_provenance()))
    }

    /// # Safety
    ///
    /// As for [`Driver::update_graph`](crate::backend::Driver::update_graph). But on CUDA the graph
    /// may be in flight, and an error leaves it as it was.
    #[inline]
    pub(super) unsafe fn update(&self, graph: RawGraph, index: usize, step: Step<'_>) -> Status {
        // SAFETY: the graph is live, and no other thread uses it.
        let graph = unsafe { &mut *address_of(graph) };
        let mut kernel = graph.kernels[index];
        if let (Some(old), Step::Launch { function, .. }) = (kernel, step)
            && old.function != function
        {
            // SAFETY: the caller's promise.
            let new = unsafe { self.inspect(function) };
            if old.is_clustered || new.is_clustered {
                let (call, code) = ("an update of a node with clusters", NOT_SUPPORTED);
                return Err(Failure { call, code });
            }
            if new.prints && !old.prints {
                let (call, code) = ("an update of a node to a kernel that prints", NOT_SUPPORTED);
                return Err(Failure { call, code });
            }
            kernel = Some(NodeKernel { function, ..old });
        }
        let place = Place::Existing {
            executable: graph.executable,
            node: graph.nodes[index],
        };
        let set = |step: Step<'_>| {
            if let Some(table) = &mut graph.table {
                let (geometry, arguments) = launch_of(step);
                if table.set_launch(index, geometry, arguments) {
                    return Ok(());
                }
                graph.needs_upload = true;
            }
            // SAFETY: the node is of the executable's template. The caller answers for the step.
            unsafe { node::set(self.runtime, self.context, place, step) }
        };
        match self.built_in.filter(|_| kernel.is_some()) {
            Some(built_in) => built_in.as_launch(step, set),
            None => set(step),
        }?;
        graph.kernels[index] = kernel;
        Ok(())
    }

    /// # Safety
    ///
    /// The function is loaded.
    unsafe fn inspect(&self, function: RawFunction) -> NodeKernel {
        let (api, mut width) = (&self.runtime.api, 0);
        if matches!(self.runtime.vendor, Vendor::Cuda(..)) {
            // SAFETY: the caller's promise, and the pointer is to a local.
            let status =
                unsafe { api.function_attribute(&mut width, FUNCTION_CLUSTER_WIDTH, function.0) };
            self.runtime.log_failure(status);
        }
        NodeKernel {
            function,
            is_clustered: width > 0,
            prints: printers::contains(function),
        }
    }

    /// # Safety
    ///
    /// As for [`Driver::launch_graph`](crate::backend::Driver::launch_graph).
    #[inline]
    pub(super) unsafe fn launch(&self, stream: RawStream, graph: RawGraph) -> Status {
        let graph = address_of(graph);
        // SAFETY: the caller's promise. Only the thread that has updated a graph finds the flag set,
        // and it has the graph to itself until this returns.
        unsafe {
            if let (true, Vendor::Cuda(cuda, _)) = ((*graph).needs_upload, &self.runtime.vendor) {
                cuda.graph_upload((*graph).executable, stream.0)?;
                (*graph).needs_upload = false;
            }
            self.runtime.api.graph_launch((*graph).executable, stream.0)
        }
    }

    /// # Safety
    ///
    /// The graph came from [`Self::create`], is destroyed once, and is not in flight.
    pub(super) unsafe fn destroy(&self, graph: RawGraph) {
        // SAFETY: the handle is the address of the box that `create` leaked.
        drop(unsafe { Box::from_raw(address_of(graph)) });
    }

    pub(super) fn update_limit(&self) -> Option<usize> {
        (self.runtime.quirks.has(Quirk::GraphUpdatesLeak)).then_some(LEAKY_UPDATE_LIMIT)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let runtime = self.runtime;
        if self.executable != 0 {
            // SAFETY: the handle is ours, and not in flight.
            runtime.log_failure(unsafe { runtime.api.executable_destroy(self.executable) });
        }
        // SAFETY: the handle is ours.
        runtime.log_failure(unsafe { runtime.api.graph_destroy(self.template) });
    }
}

#[inline]
fn launch_of(step: Step<'_>) -> (Geometry, &[u8]) {
    match step {
        Step::Launch {
            geometry,
            arguments,
            ..
        } => (geometry, arguments),
        Step::Copy(_) | Step::Fill { .. } => unreachable!("it has been made a launch"),
    }
}

fn address_of(graph: RawGraph) -> *mut Graph {
    ptr::with_exposed_provenance_mut(graph.0)
}
