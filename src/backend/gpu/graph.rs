//! A device's graphs, behind their handles. Every function here needs the device bound.

use std::ptr;

use super::abi::Status;
use super::abi::constants::{PRIORITY_HIGH, STREAM_NON_BLOCKING};
use super::built_in::BuiltIn;
use super::context::Context;
use super::instance::{GraphDevice, Instance};
use super::module;
use super::runtime::{Runtime, Vendor};
use super::self_updating::SelfUpdating;
use crate::backend::{DeviceInfo, GraphNode, Quirk, RawFunction, RawGraph, RawStream, Step};
use crate::error::Result;

/// Where updates leak, each is reported to take some 6 KiB of device memory until the graph is
/// destroyed. So a graph leaks about 6 MiB, and what one more replay's updates take.
const LEAKY_UPDATE_LIMIT: usize = 1024;

/// Makes and updates the graphs of one device.
pub(super) struct Graphs(GraphDevice);

/// What a [`RawGraph`] points to.
struct Graph {
    plain: Instance,
    self_updating: Option<Box<SelfUpdating>>,
}

impl Graphs {
    pub(super) fn of(runtime: &'static Runtime, info: &DeviceInfo) -> Result<Self> {
        let index = info.id.index();
        let built_in = *runtime.devices[index].built_in.get_or_init(|| {
            let warn =
                |error: &_| tracing::warn!(%error, "no launch will go through a one-node graph");
            // SAFETY: the code is our own.
            let load = |image: &[u8]| unsafe { module::load(runtime, info, image) };
            let loaded = BuiltIn::load(runtime.version, info, load);
            loaded.inspect_err(warn).ok()?
        });
        let mut upload_stream = runtime.devices[index].upload_stream.lock();
        if upload_stream.is_none() && matches!(runtime.vendor, Vendor::Cuda(..)) {
            let (mut stream, flags) = (0, STREAM_NON_BLOCKING);
            // SAFETY: the pointer is to a local.
            let status = unsafe { runtime.api.stream_create(&mut stream, flags, PRIORITY_HIGH) };
            runtime.check(status)?;
            *upload_stream = Some(stream);
        }
        Ok(Self(GraphDevice {
            runtime,
            index,
            context: Context::of(runtime, index)?.handle,
            upload_stream: *upload_stream,
            built_in,
        }))
    }

    pub(super) fn stand_in(&self) -> Option<RawFunction> {
        Some(self.0.built_in?.stand_in)
    }

    /// # Safety
    ///
    /// As for [`Driver::create_graph`](crate::backend::Driver::create_graph).
    pub(super) unsafe fn create(&self, nodes: &[GraphNode<'_>]) -> Result<RawGraph> {
        let graph = Box::new(Graph {
            // SAFETY: the caller's promise.
            plain: unsafe { Instance::describe(self.0, nodes) }?.instantiate()?,
            self_updating: None,
        });
        Ok(RawGraph(Box::into_raw(graph).expose_provenance()))
    }

    /// # Safety
    ///
    /// As for [`Driver::create_chain`](crate::backend::Driver::create_chain).
    pub(super) unsafe fn create_chain(&self, steps: &[Step<'_>]) -> Result<RawGraph> {
        // SAFETY: the caller's promise, and nobody else has the new graph.
        unsafe {
            let graph = GraphNode::with_chain(steps.iter().copied(), |nodes| self.create(nodes))?;
            (*address_of(graph)).self_updating = SelfUpdating::new(self.0, steps).map(Box::new);
            Ok(graph)
        }
    }

    /// # Safety
    ///
    /// As for [`Instance::update`], but a chain from `create_chain` is not in flight.
    #[inline]
    pub(super) unsafe fn update(&self, graph: RawGraph, index: usize, step: Step<'_>) -> Status {
        // SAFETY: the caller's promise. The graph is live, and no other thread uses it.
        unsafe {
            let graph = &mut *address_of(graph);
            match &mut graph.self_updating {
                Some(chain) => chain.update(index, step),
                None => graph.plain.update(index, step),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Driver::launch_graph`](crate::backend::Driver::launch_graph).
    #[inline]
    pub(super) unsafe fn launch(&self, stream: RawStream, graph: RawGraph) -> Status {
        // SAFETY: the caller's promise. The graph is live, and no other thread uses it.
        unsafe {
            let graph = &mut *address_of(graph);
            match &mut graph.self_updating {
                Some(chain) => chain.launch(&mut graph.plain, stream),
                None => graph.plain.launch(stream),
            }
        }
    }

    /// # Safety
    ///
    /// The graph came from here, is destroyed once, and is not in flight.
    pub(super) unsafe fn destroy(&self, graph: RawGraph) {
        // SAFETY: the handle is the address of the box that `create` leaked.
        drop(unsafe { Box::from_raw(address_of(graph)) });
    }

    pub(super) fn update_limit(&self) -> Option<usize> {
        (self.0.runtime.quirks.has(Quirk::GraphUpdatesLeak)).then_some(LEAKY_UPDATE_LIMIT)
    }
}

fn address_of(graph: RawGraph) -> *mut Graph {
    ptr::with_exposed_provenance_mut(graph.0)
}
