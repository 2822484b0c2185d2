//! One replay's plan, as the graph cache needs to know it.

use std::sync::Arc;

use super::edges::Edges;
use super::plan::Plan;
use super::wiring::Wiring;
use crate::backend::{GraphNode, Step, abandoned};
use crate::device::PoolAllocation;
use crate::error::Result;
use crate::runtime::{Blueprint, KernelCode, Update};

/// A caller's thread makes no more updates than this.
const MOST_HURRIED_UPDATES: usize = 64;

/// All that the steps of one replay refer to.
pub(super) struct ReplayBlueprint {
    pub plan: Arc<Plan>,
    /// The pinned memory that its downloads go to.
    pub landing: Option<Arc<PoolAllocation>>,
}

/// What a driver's graph was last set to.
pub(super) struct Contents {
    version: u64,
    wiring: Arc<Wiring>,
    /// Those of the wiring, and maybe more.
    edges: Edges,
    /// The index of each node's first step.
    starts: Vec<usize>,
}

impl ReplayBlueprint {
    fn steps_of(&self, node: usize) -> impl Iterator<Item = Step<'_>> {
        let offset = self.plan.summary.downloads.offset(node);
        let landing = self.landing.as_ref().zip(offset);
        let landing = landing.map_or(0, |(memory, offset)| memory.address() + offset);
        self.plan.actions.get(node).steps(landing).into_iter()
    }

    fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        (0..self.plan.wiring.forms.len()).flat_map(|node| self.steps_of(node))
    }

    pub(super) fn abandon_copies(&self) {
        for step in self.steps() {
            if let Step::Copy(copy) = step {
                abandoned::abandon(copy);
            }
        }
    }
}

impl Blueprint for ReplayBlueprint {
    type Contents = Contents;

    fn key(&self) -> u64 {
        self.plan.actions.version()
    }

    fn kernels(&self) -> impl Iterator<Item = &KernelCode> {
        self.plan.summary.kernels.iter().map(|kernel| &**kernel)
    }

    fn is_in(&self, contents: &Contents) -> bool {
        contents.version == self.plan.actions.version() && self.landing.is_none()
    }

    fn update(
        &self,
        contents: &mut Contents,
        is_hurried: bool,
        mut set: impl FnMut(usize, Step<'_>) -> Result<()>,
    ) -> Update {
        let Plan {
            actions,
            wiring,
            summary,
        } = &*self.plan;
        // A node that gets another kernel may have to grow, which takes a hundred launches' time.
        if is_hurried && !actions.has_same_kernels_as(contents.version) {
            return Update::TooSlow;
        }
        if !Arc::ptr_eq(&contents.wiring, wiring) {
            if is_hurried {
                return Update::TooSlow;
            } else if contents.wiring.forms != wiring.forms
                || !contents.edges.implies(wiring.edges())
            {
                return Update::Impossible;
            }
        }
        let changed =
            || (summary.downloads.nodes()).chain(actions.may_differ_from(contents.version));
        if is_hurried
            && changed()
                .flat_map(|node| 0..wiring.forms[node].steps)
                .nth(MOST_HURRIED_UPDATES)
                .is_some()
        {
            return Update::TooSlow;
        }
        let mut steps =
            changed().flat_map(|node| (contents.starts[node]..).zip(self.steps_of(node)));
        if steps
            .try_for_each(|(index, step)| set(index, step))
            .is_err()
        {
            return Update::Refused;
        }
        drop(steps);
        (contents.version, contents.wiring) = (actions.version(), wiring.clone());
        Update::Done
    }

    fn contents(&self, replaced: Option<Contents>) -> Contents {
        let wiring = self.plan.wiring.clone();
        let starts = wiring.forms.iter().scan(0, |next, form| {
            Some(std::mem::replace(next, *next + form.steps))
        });
        Contents {
            version: self.plan.actions.version(),
            // With the old edges too, arguments that alternate need no more new graphs.
            edges: match replaced.filter(|old| old.wiring.forms == wiring.forms) {
                Some(old) => old.edges.union(wiring.edges()),
                None => wiring.edges().clone(),
            },
            starts: starts.collect(),
            wiring,
        }
    }

    fn with_nodes<R>(&self, contents: &Contents, create: impl FnOnce(&[GraphNode<'_>]) -> R) -> R {
        let nodes = self.steps().enumerate().map(|(index, step)| GraphNode {
            step,
            after: contents.edges.after(index),
        });
        create(&Vec::from_iter(nodes))
    }
}
