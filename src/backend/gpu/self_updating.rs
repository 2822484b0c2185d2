//! A second form of a chain on CUDA, which sets its own nodes' arguments and grids on the device.
//!
//! Through the driver, a node's new arguments cost the host about 1 µs, and a new grid 3 µs. This form
//! costs the host nothing for them, but the device up to 10 µs more. So a launch takes it while much
//! changes, and the plain form while little does.

use super::abi::Status;
use super::built_in::BuiltIn;
use super::instance::{GraphDevice, Instance};
use super::node;
use super::node_table::NodeTable;
use super::runtime::Vendor;
use crate::backend::owned_step::OwnedStep;
use crate::backend::{GraphNode, RawStream, Step};

/// The plain form is taken after this many launches in a row, each with at most so many changes.
const CALM_LAUNCHES: u8 = 2;
const FEW_CHANGES: usize = 3;

/// It may be updated or dropped only while it is not in flight.
pub(super) struct SelfUpdating {
    /// Its first node applies the table to the others.
    instance: Instance,
    table: NodeTable,
    built_in: BuiltIn,
    /// The driver has updated one of its nodes since its last launch.
    needs_upload: bool,
    /// For each step, what the plain form has yet to be given.
    owed: Vec<Option<OwnedStep>>,
    /// Since the last launch.
    changes: usize,
    calm_launches: u8,
}

impl SelfUpdating {
    /// Absent unless the device and the steps allow it. Stalling.
    ///
    /// # Safety
    ///
    /// As for [`Driver::create_chain`](crate::backend::Driver::create_chain).
    pub(super) unsafe fn new(device: GraphDevice, steps: &[Step<'_>]) -> Option<Self> {
        let (built_in, Vendor::Cuda(cuda, _)) = (device.built_in?, &device.runtime.vendor) else {
            return None;
        };
        let is_worthwhile = steps.len() > FEW_CHANGES && steps.iter().all(Step::is_small);
        let update_nodes = built_in.update_nodes.filter(|_| is_worthwhile)?;
        let size = |&step: &Step<'_>| built_in.look_at_launch(step, |_, arguments| arguments.len());
        let sizes = Vec::from_iter(steps.iter().map(size));
        let mut table = NodeTable::new(device.runtime, device.index, &sizes)?;
        let described = table.with_launch(update_nodes, |first| {
            let all = Vec::from_iter([first].into_iter().chain(steps.iter().copied()));
            // SAFETY: the caller's promise, and the table is kept with the graph.
            GraphNode::with_chain(all.into_iter(), |it| unsafe {
                Instance::describe(device, it)
            })
        });
        let described = described.ok().filter(Instance::has_only_plain_kernels)?;
        for (index, (&node, &step)) in described.nodes[1..].iter().zip(steps).enumerate() {
            // SAFETY: the node's graph has only been described.
            table.set_node(index, unsafe { node::share_with_device(cuda, node) }.ok()?);
            built_in.look_at_launch(step, |geometry, bytes| {
                table.set_launch(index, geometry, bytes)
            });
        }
        Some(Self {
            instance: described.instantiate().ok()?,
            table,
            built_in,
            needs_upload: false,
            owed: vec![None; steps.len()],
            changes: 0,
            calm_launches: CALM_LAUNCHES,
        })
    }

    /// # Safety
    ///
    /// As for [`Driver::update_graph`](crate::backend::Driver::update_graph), of a chain.
    #[inline]
    pub(super) unsafe fn update(&mut self, index: usize, step: Step<'_>) -> Status {
        self.changes += 1;
        match &mut self.owed[index] {
            Some(owed) => owed.replace(step),
            none => *none = Some(OwnedStep::new(step)),
        }
        let set = |geometry, arguments: &_| self.table.set_launch(index, geometry, arguments);
        if self.built_in.look_at_launch(step, set) {
            return Ok(());
        }
        self.needs_upload = true;
        // SAFETY: the caller's promise.
        unsafe { self.instance.update(index + 1, step) }
    }

    /// Launches either form.
    ///
    /// # Safety
    ///
    /// As for [`Driver::launch_graph`](crate::backend::Driver::launch_graph). `plain` was made of
    /// the same steps, and is updated only here.
    #[inline]
    pub(super) unsafe fn launch(&mut self, plain: &mut Instance, stream: RawStream) -> Status {
        let is_calm = std::mem::take(&mut self.changes) <= FEW_CHANGES;
        self.calm_launches = if is_calm {
            self.calm_launches.saturating_add(1)
        } else {
            0
        };
        // SAFETY: the caller's promise, which covers the steps that are owed: they are about to run.
        unsafe {
            if self.calm_launches >= CALM_LAUNCHES && self.catch_up(plain).is_ok() {
                return plain.launch(stream);
            }
            if self.needs_upload {
                self.instance.upload(stream)?;
                self.needs_upload = false;
            }
            self.instance.launch(stream)
        }
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[inline]
    unsafe fn catch_up(&mut self, plain: &mut Instance) -> Status {
        for (index, owed) in self.owed.iter_mut().enumerate() {
            if let Some(step) = owed {
                // SAFETY: the caller's promise.
                unsafe { plain.update(index, step.as_step()) }?;
                *owed = None;
            }
        }
        Ok(())
    }
}
