//! CUDA's [shortcuts](crate::backend::Shortcuts). They last as long as the process.
//!
//! Changing a graph's kernel node affects only later launches, even while earlier ones are pending.

use parking_lot::Mutex;

use super::graph::Graphs;
use super::runtime::{Runtime, Vendor};
use super::{kernel, module};
use crate::backend::{
    DeviceInfo, Geometry, GraphNode, RawFunction, RawGraph, RawLaunch, RawStream, Shortcut,
    Shortcuts, Step,
};
use crate::compile::image::ComputeCapability;
use crate::error::{Error, Result};

/// Making a graph can stall, so all are made when the device is opened. Each takes 110 KiB there.
const COUNT: usize = 64;
/// A node that is given more has to grow, which takes a hundred launches' time.
const MOST_ARGUMENT_BYTES: usize = 256;
/// NVIDIA made chains of kernels cheap to launch in CUDA 12.6, for Ampere and later.
const OLDEST_DRIVER: i32 = 12_060;
const OLDEST_CAPABILITY: u32 = 80;

const NO_ADDRESS: [u8; size_of::<usize>()] = [0; _];
const ONE_THREAD: Geometry = Geometry {
    grid: [1; 3],
    block: [1; 3],
    shared_bytes: 0,
};

pub(super) struct Stock {
    pub shortcuts: Shortcuts,
    /// The lock is contended only by an unload.
    nodes: Vec<Mutex<Node>>,
    stand_in: RawFunction,
}

/// A graph, and what its node is set to.
struct Node {
    graph: RawGraph,
    /// Absent while it is the stand-in.
    launch: Option<(RawFunction, Geometry)>,
    arguments: Vec<u8>,
    /// The last function that the driver would not put there.
    refused: Option<RawFunction>,
}

impl Stock {
    /// Stalling. The device is bound. None where shortcuts would not pay.
    pub(super) fn make(
        runtime: &'static Runtime,
        info: &DeviceInfo,
        graphs: &Graphs,
    ) -> Result<Option<Self>> {
        let Vendor::Cuda(..) = &runtime.vendor else {
            return Ok(None);
        };
        let capability = ComputeCapability::of_device(&info.architecture)?.number;
        if runtime.version < OLDEST_DRIVER || capability < OLDEST_CAPABILITY {
            return Ok(None);
        }
        // SAFETY: the code is our own.
        let module = unsafe { module::load(runtime, info, include_bytes!("stand_in.ptx")) }?;
        let stand_in = module.kernels.first().map(|kernel| kernel.function);
        let stand_in = stand_in.ok_or_else(|| Error::invalid_module("it has no kernel"))?;

        let nodes = (0..COUNT).map(|_| {
            let step = one_thread_of(stand_in);
            Ok(Mutex::new(Node {
                // SAFETY: the module stays for good.
                graph: unsafe { graphs.create(&[GraphNode { step, after: &[] }]) }?,
                launch: None,
                arguments: Vec::with_capacity(MOST_ARGUMENT_BYTES),
                refused: None,
            }))
        });
        Ok(Some(Self {
            nodes: nodes.collect::<Result<_>>()?,
            shortcuts: Shortcuts::new(COUNT),
            stand_in,
        }))
    }

    /// # Safety
    ///
    /// As for [`Driver::launch_through`](crate::backend::Driver::launch_through).
    #[inline]
    pub(super) unsafe fn launch(
        &self,
        (runtime, graphs): (&Runtime, &Graphs),
        shortcut: &Shortcut,
        stream: RawStream,
        launch: RawLaunch<'_>,
    ) -> Result<()> {
        if let Some(mut node) = self.nodes[shortcut.index].try_lock()
            // SAFETY: the caller's promise.
            && unsafe { node.set(graphs, launch) }
        {
            // SAFETY: the caller's promise.
            return runtime.check(unsafe { graphs.launch(stream, node.graph) });
        }
        let RawLaunch {
            function,
            geometry,
            arguments,
        } = launch;
        // SAFETY: the caller's promise.
        runtime.check(unsafe { kernel::launch(runtime, stream, function, geometry, arguments) })
    }

    /// Takes every function out of the graphs, since one of their modules is about to be unloaded.
    /// The device is bound. Returns whether none is left there.
    #[must_use]
    pub(super) fn forget_functions(&self, graphs: &Graphs) -> bool {
        let stand_in = one_thread_of(self.stand_in);
        self.nodes.iter().all(|node| {
            let mut node = node.lock();
            node.refused = None;
            // SAFETY: the node is a kernel's, and is replaced before the next launch.
            if node.launch.is_some() && unsafe { graphs.update(node.graph, 0, stand_in) }.is_ok() {
                node.launch = None;
            }
            node.launch.is_none()
        })
    }
}

impl Node {
    /// Returns whether the graph now holds `launch`.
    ///
    /// # Safety
    ///
    /// The device is bound, and the function is loaded.
    #[inline]
    unsafe fn set(&mut self, graphs: &Graphs, launch: RawLaunch<'_>) -> bool {
        let RawLaunch {
            function,
            geometry: &geometry,
            arguments,
        } = launch;
        if self.launch == Some((function, geometry)) && self.arguments == arguments {
            return true;
        }
        if arguments.len() > MOST_ARGUMENT_BYTES || self.refused == Some(function) {
            return false;
        }
        let step = Step::Launch {
            function,
            geometry,
            arguments,
        };
        // SAFETY: the node is a kernel's. The caller answers for the rest.
        if unsafe { graphs.update(self.graph, 0, step) }.is_err() {
            // A fault, if that is what it was, shows again in the launch that follows.
            self.refused = Some(function);
            return false;
        }
        self.launch = Some((function, geometry));
        arguments.clone_into(&mut self.arguments);
        true
    }
}

fn one_thread_of(stand_in: RawFunction) -> Step<'static> {
    Step::Launch {
        function: stand_in,
        geometry: ONE_THREAD,
        arguments: &NO_ADDRESS,
    }
}
