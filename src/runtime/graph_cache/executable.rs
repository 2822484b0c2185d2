//! A graph in the driver, for as long as anything can still launch it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::backend::{Backend, Bound, GraphNode, RawGraph, RawStream};
use crate::error::Result;
use crate::runtime::driver_access::DriverAccess;

/// On CUDA a graph's launch takes about one entry of the driver's queue, and after an update one
/// more for every 100 nodes.
const NODES_PER_ENTRY: usize = 64;

/// Whoever launches it keeps it until the device is done. Dropping it is quick.
pub(crate) struct Executable {
    device: Arc<DriverAccess>,
    pub(super) raw: RawGraph,
    has_run: AtomicBool,
    is_destroyed: bool,
}

impl Executable {
    /// How much of the driver's queue a launch of that many nodes takes up.
    pub(crate) fn weight(backend: Backend, nodes: usize) -> usize {
        2 + match backend {
            // HIP submits a graph node by node.
            Backend::Hip => nodes,
            Backend::Cuda | Backend::Cpu => nodes / NODES_PER_ENTRY,
        }
    }

    /// # Safety
    ///
    /// `driver` is `device`'s. As for [`Driver::create_graph`](crate::backend::Driver::create_graph).
    pub(super) unsafe fn create(
        device: &Arc<DriverAccess>,
        driver: &Bound<'_>,
        nodes: &[GraphNode<'_>],
        is_fixed_chain: bool,
    ) -> Result<Arc<Self>> {
        // SAFETY: the caller's promise.
        let raw = unsafe {
            match is_fixed_chain {
                true => driver.create_chain(&Vec::from_iter(nodes.iter().map(|node| node.step))),
                false => driver.create_graph(nodes),
            }
        }?;
        Ok(Arc::new(Self {
            raw,
            device: device.clone(),
            has_run: AtomicBool::new(false),
            is_destroyed: false,
        }))
    }

    pub(super) fn has_run(&self) -> bool {
        self.has_run.load(Relaxed)
    }

    /// # Safety
    ///
    /// `driver` made it. As for [`Driver::launch_graph`](crate::backend::Driver::launch_graph).
    #[inline]
    pub(crate) unsafe fn launch(&self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { driver.launch_graph(stream, self.raw) }?;
        self.note_run();
        Ok(())
    }

    #[inline]
    pub(super) fn note_run(&self) {
        self.has_run.store(true, Relaxed);
    }

    /// Destroys it on this thread, which is stalling.
    ///
    /// # Safety
    ///
    /// `driver` made it.
    pub(super) unsafe fn destroy(mut self, driver: &Bound<'_>) {
        self.is_destroyed = true;
        // SAFETY: the caller's promise. This was the only handle, so no launch has it.
        unsafe { driver.destroy_graph(self.raw) };
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if self.is_destroyed {
            return;
        }
        let (device, raw) = (self.device.clone(), self.raw);
        self.device.loader.run(move || {
            // A failed device keeps its graphs, as it keeps its modules.
            drop(device.stalling_call(|driver| {
                // SAFETY: this was the only handle, and no launch has it.
                unsafe { driver.destroy_graph(raw) };
                Ok(())
            }));
        });
    }
}
