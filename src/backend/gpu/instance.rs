//! One graph in the driver: built node by node, updated and launched. All of it needs the device bound.

use super::abi::constants::{FUNCTION_CLUSTER_WIDTH, NOT_SUPPORTED};
use super::abi::types::Handle;
use super::abi::{Failure, Status};
use super::built_in::BuiltIn;
use super::node::{self, Place};
use super::printers;
use super::runtime::{Runtime, Vendor};
use crate::backend::{GraphNode, RawFunction, RawStream, Step};
use crate::error::Result;

/// What the graphs of one device have in common.
#[derive(Clone, Copy)]
pub(super) struct GraphDevice {
    pub runtime: &'static Runtime,
    pub index: usize,
    pub context: Handle,
    /// Absent on HIP, which prepares a graph when it is instantiated.
    pub upload_stream: Option<Handle>,
    pub built_in: Option<BuiltIn>,
}

/// Dropping it destroys the graph, which must not be in flight.
pub(super) struct Instance {
    device: GraphDevice,
    /// An update names its node by the handle in here, so this outlives instantiation.
    template: Handle,
    pub nodes: Vec<Handle>,
    /// What each node launches, if anything.
    kernels: Vec<Option<NodeKernel>>,
    /// Null until it is instantiated.
    executable: Handle,
}

#[derive(Clone, Copy)]
struct NodeKernel {
    function: RawFunction,
    /// It has `__cluster_dims__`, which an update is not documented to carry over to the node.
    is_clustered: bool,
    /// The kernel that the node was instantiated with can call `printf`.
    prints: bool,
}

impl Instance {
    /// # Safety
    ///
    /// As for [`Driver::create_graph`](crate::backend::Driver::create_graph).
    pub(super) unsafe fn describe(device: GraphDevice, nodes: &[GraphNode<'_>]) -> Result<Self> {
        let (runtime, mut template) = (device.runtime, 0);
        // SAFETY: the pointer is to a local.
        runtime.check(unsafe { runtime.api.graph_create(&mut template, 0) })?;
        let mut graph = Self {
            device,
            template,
            nodes: Vec::with_capacity(nodes.len()),
            kernels: Vec::with_capacity(nodes.len()),
            executable: 0,
        };

        // Copies alone must go on while other streams' kernels fill the device.
        let has_launch = nodes
            .iter()
            .any(|node| matches!(node.step, Step::Launch { .. }));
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
                runtime.check(unsafe { node::set(runtime, device.context, place, step) })?;
                Ok(match step {
                    // SAFETY: the caller's promise.
                    Step::Launch { function, .. } => Some(unsafe { inspect(runtime, function) }),
                    _ => None,
                })
            };
            let kernel = match device
                .built_in
                .filter(|_| has_launch && node.step.is_small())
            {
                Some(built_in) => built_in.as_launch(node.step, add),
                None => add(node.step),
            }?;
            graph.nodes.push(handle);
            graph.kernels.push(kernel);
        }
        Ok(graph)
    }

    /// Whether each node is a kernel that neither has clusters nor prints.
    pub(super) fn has_only_plain_kernels(&self) -> bool {
        (self.kernels.iter()).all(|it| it.is_some_and(|it| !it.is_clustered && !it.prints))
    }

    /// For a graph that has only been described.
    pub(super) fn instantiate(mut self) -> Result<Self> {
        let (runtime, mut executable) = (self.device.runtime, 0);
        // SAFETY: the pointer is to a local, and the template is live.
        let status = unsafe { (runtime.api).graph_instantiate(&mut executable, self.template, 0) };
        runtime.check(status)?;
        self.executable = executable;
        if let Some(stream) = self.device.upload_stream {
            // SAFETY: the stream is the device's for good.
            runtime.check(unsafe { self.upload(RawStream(stream)) })?;
        }
        Ok(self)
    }

    /// Copies the graph to the device. CUDA orders its launches behind that.
    ///
    /// # Safety
    ///
    /// The stream is live, and of its device.
    pub(super) unsafe fn upload(&self, stream: RawStream) -> Status {
        match &self.device.runtime.vendor {
            // SAFETY: the caller's promise.
            Vendor::Cuda(cuda, _) => unsafe { cuda.graph_upload(self.executable, stream.0) },
            Vendor::Hip(_) => Ok(()),
        }
    }

    /// # Safety
    ///
    /// As for [`Driver::update_graph`](crate::backend::Driver::update_graph). But on CUDA the graph
    /// may be in flight, and an error leaves it as it was.
    #[inline]
    pub(super) unsafe fn update(&mut self, index: usize, step: Step<'_>) -> Status {
        let (runtime, mut kernel) = (self.device.runtime, self.kernels[index]);
        if let (Some(old), Step::Launch { function, .. }) = (kernel, step)
            && old.function != function
        {
            // SAFETY: the caller's promise.
            let new = unsafe { inspect(runtime, function) };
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
            executable: self.executable,
            node: self.nodes[index],
        };
        // SAFETY: the node is of the executable's template. The caller answers for the step.
        let set = |step: Step<'_>| unsafe { node::set(runtime, self.device.context, place, step) };
        match self.device.built_in.filter(|_| kernel.is_some()) {
            Some(built_in) => built_in.as_launch(step, set),
            None => set(step),
        }?;
        self.kernels[index] = kernel;
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Driver::launch_graph`](crate::backend::Driver::launch_graph).
    #[inline]
    pub(super) unsafe fn launch(&self, stream: RawStream) -> Status {
        // SAFETY: the caller's promise.
        unsafe { (self.device.runtime.api).graph_launch(self.executable, stream.0) }
    }
}

/// # Safety
///
/// The function is loaded.
unsafe fn inspect(runtime: &Runtime, function: RawFunction) -> NodeKernel {
    let (api, mut width) = (&runtime.api, 0);
    if matches!(runtime.vendor, Vendor::Cuda(..)) {
        // SAFETY: the caller's promise, and the pointer is to a local.
        let status =
            unsafe { api.function_attribute(&mut width, FUNCTION_CLUSTER_WIDTH, function.0) };
        runtime.log_failure(status);
    }
    NodeKernel {
        function,
        is_clustered: width > 0,
        prints: printers::contains(function),
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let runtime = self.device.runtime;
        if self.executable != 0 {
            // SAFETY: the handle is ours, and not in flight.
            runtime.log_failure(unsafe { runtime.api.executable_destroy(self.executable) });
        }
        // SAFETY: the handle is ours.
        runtime.log_failure(unsafe { runtime.api.graph_destroy(self.template) });
    }
}
