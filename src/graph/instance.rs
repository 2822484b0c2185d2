//! A driver's graph, and the plan that it holds.

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::edges::Edges;
use super::plan::Plan;
use crate::backend::{Bound, GraphNode, RawCopy, RawStream, Step};
use crate::device::PoolAllocation;
use crate::error::Result;
use crate::kernel::Function;
use crate::runtime::{Engine, Executable};

/// All that the steps of one replay refer to.
#[derive(Clone)]
pub(super) struct Contents {
    pub plan: Arc<Plan>,
    pub landing: Option<Arc<PoolAllocation>>,
}

impl Contents {
    fn steps(&self, node: usize) -> impl Iterator<Item = Step<'_>> {
        let offset = self.plan.summary.downloads.offset(node);
        let landing = self.landing.as_ref().zip(offset);
        let landing = landing.map_or(0, |(claim, offset)| claim.address() + offset);
        self.plan.actions.get(node).steps(landing).into_iter()
    }

    pub(super) fn copies(&self) -> impl Iterator<Item = RawCopy> {
        let steps = (0..self.plan.wiring.forms.len()).flat_map(|node| self.steps(node));
        steps.filter_map(|step| match step {
            Step::Copy(copy) => Some(copy),
            Step::Launch { .. } | Step::Fill { .. } => None,
        })
    }

    /// The nodes whose steps may differ in `other`.
    fn changes(&self, other: &Self) -> Vec<usize> {
        let mut nodes = Vec::from_iter(other.plan.summary.downloads.nodes());
        if !Arc::ptr_eq(&self.plan, &other.plan) {
            nodes.extend(self.plan.actions.differences(&other.plan.actions));
        }
        nodes
    }
}

pub(super) struct Instance {
    executable: Executable,
    /// After the executable, whose steps must stay valid until it is destroyed.
    held: Held,
    edges: Edges,
    /// The index of each node's first step.
    starts: Vec<usize>,
    has_run: bool,
    /// Those it was made with. The driver keeps naming them, also when their modules are gone.
    first_functions: Vec<Weak<Function>>,
}

pub(super) enum Updated {
    /// Only an update that had to be quick ends with an error.
    Done(Result<Instance>),
    /// The instance is gone. These were its edges, if its steps had the same forms.
    Refused(Option<Edges>),
}

/// Lets go on the loader's thread, and so after any graph that was dropped earlier is destroyed.
struct Held {
    engine: Arc<Engine>,
    contents: Contents,
}

impl Drop for Held {
    fn drop(&mut self) {
        let contents = self.contents.clone();
        self.engine.loader.run(move || drop(contents));
    }
}

impl Instance {
    /// Stalling.
    ///
    /// # Safety
    ///
    /// `driver` is `engine`'s, as is all of `contents`, which has steps and whose landing has come.
    pub(super) unsafe fn create(
        engine: &Arc<Engine>,
        driver: &Bound<'_>,
        contents: &Contents,
        edges: Edges,
    ) -> Result<Self> {
        let (mut starts, mut steps) = (Vec::new(), Vec::new());
        for node in 0..contents.plan.wiring.forms.len() {
            starts.push(steps.len());
            steps.extend(contents.steps(node));
        }
        let nodes = steps
            .into_iter()
            .enumerate()
            .map(|(index, step)| GraphNode {
                step,
                after: edges.after(index),
            });
        Ok(Self {
            // SAFETY: the caller's promise, and `held` keeps what the steps refer to.
            executable: unsafe { Executable::create(engine, driver, &Vec::from_iter(nodes)) }?,
            held: Held {
                engine: engine.clone(),
                contents: contents.clone(),
            },
            edges,
            starts,
            has_run: false,
            first_functions: (contents.plan.summary.functions.iter())
                .map(Arc::downgrade)
                .collect(),
        })
    }

    /// How many updates lead to `wanted`, if those and the launch are sure to be quick calls.
    pub(super) fn quick_updates(&self, wanted: &Contents) -> Option<usize> {
        let (held, wiring) = (&self.held.contents, &wanted.plan.wiring);
        if !self.has_run || !Arc::ptr_eq(&held.plan.wiring, wiring) {
            return None;
        }
        let changes = held.changes(wanted);
        let (old, new) = (&held.plan.actions, &wanted.plan.actions);
        let is_doubtful = |&node: &usize| old.get(node).may_refuse(new.get(node));
        let updates = changes.iter().map(|&node| wiring.forms[node].steps).sum();
        (updates == 0 || self.can_be_updated() && !changes.iter().any(is_doubtful))
            .then_some(updates)
    }

    fn can_be_updated(&self) -> bool {
        !self.executable.is_worn() && self.first_functions.iter().all(|f| f.strong_count() > 0)
    }

    pub(super) fn has_resources_of(&self, other: &Contents) -> bool {
        let held = &self.held.contents;
        held.landing.is_none() && Arc::ptr_eq(&held.plan.summary, &other.plan.summary)
    }

    /// Updates `old` to `wanted`, or replaces it. Stalling, unless `is_quick`, which `quick_updates`
    /// has to have said.
    ///
    /// # Safety
    ///
    /// As for `create`. `old` is of the same graph, and is not in flight unless it has the plan
    /// already and that has no downloads.
    pub(super) unsafe fn adapt(
        old: Option<Self>,
        engine: &Arc<Engine>,
        driver: &Bound<'_>,
        wanted: &Contents,
        is_quick: bool,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let edges = match old.map(|old| unsafe { old.try_update(driver, wanted, is_quick) }) {
            Some(Updated::Done(result)) => return result,
            // With the old edges too, arguments that alternate need no more new graphs.
            Some(Updated::Refused(Some(edges))) => edges.union(wanted.plan.wiring.edges()),
            Some(Updated::Refused(None)) | None => wanted.plan.wiring.edges().clone(),
        };
        // SAFETY: the caller's promise.
        unsafe { Self::create(engine, driver, wanted, edges) }
    }

    /// Like `adapt`, but never builds a new one.
    ///
    /// # Safety
    ///
    /// As for `adapt`.
    pub(super) unsafe fn try_update(
        mut self,
        driver: &Bound<'_>,
        wanted: &Contents,
        is_quick: bool,
    ) -> Updated {
        let (held, wiring) = (&self.held.contents, &wanted.plan.wiring);
        let is_wired = Arc::ptr_eq(&held.plan.wiring, wiring);
        if !is_wired && held.plan.wiring.forms != wiring.forms {
            return Updated::Refused(None);
        }
        let changes = held.changes(wanted);
        if is_quick {
            // SAFETY: the caller's promise, and the wiring is the same.
            return Updated::Done(unsafe { self.update(driver, wanted, &changes) });
        }
        // Taken out, since a failed update destroys the instance.
        let edges = take(&mut self.edges);
        if (changes.is_empty() || self.can_be_updated())
            && (is_wired || edges.implies(wiring.edges()))
            // SAFETY: the caller's promise, and the forms are the same.
            && let Ok(updated) = unsafe { self.update(driver, wanted, &changes) }
        {
            return Updated::Done(Ok(Self { edges, ..updated }));
        }
        Updated::Refused(Some(edges))
    }

    /// # Safety
    ///
    /// As for `adapt`, and `wanted` has the same forms.
    unsafe fn update(
        mut self,
        driver: &Bound<'_>,
        wanted: &Contents,
        changes: &[usize],
    ) -> Result<Self> {
        for &node in changes {
            for (index, step) in (self.starts[node]..).zip(wanted.steps(node)) {
                // SAFETY: the caller's promise.
                if let Err(error) = unsafe { self.executable.update(driver, index, step) } {
                    // The graph has steps of both plans until it is destroyed.
                    let (engine, contents) = (self.held.engine.clone(), wanted.clone());
                    drop((self, Held { engine, contents }));
                    return Err(error);
                }
            }
        }
        self.held.contents = wanted.clone();
        Ok(self)
    }

    /// # Safety
    ///
    /// As for [`Executable::launch`].
    pub(super) unsafe fn launch(&mut self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.executable.launch(driver, stream) }?;
        self.has_run = true;
        let functions = self.held.contents.plan.summary.functions.iter();
        for function in functions.filter(|function| !function.has_run.load(Relaxed)) {
            function.has_run.store(true, Relaxed);
        }
        Ok(())
    }
}
