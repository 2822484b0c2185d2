//! A graph's nodes as they are now, from which replays take snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::action::{Action, Recorded};
use super::downloads::Layout;
use super::footprint::Footprint;
use super::inputs::Uses;
use super::plan::{Actions, Plan, Summary};
use super::wiring::{Mark, Stated, Wiring};
use crate::device::Owner;
use crate::runtime::Hold;

pub(super) struct Draft {
    nodes: Vec<Recorded>,
    actions: Actions,
    wiring: Arc<Wiring>,
    has_other_forms: bool,
    footprint: Footprint,
    /// The nodes that launch each kernel, by the address of its function.
    launches: BTreeMap<usize, BTreeSet<usize>>,
    host_copies: BTreeSet<usize>,
    // Both are made on demand, so that a run of changes costs no more than one.
    resources: Option<Resources>,
    plan: Option<Arc<Plan>>,
}

pub(super) struct Snapshot {
    pub plan: Arc<Plan>,
    pub owners: Arc<Owners>,
    /// Keeps the uploads' buffers from being written.
    pub sources: Hold,
    /// Has an unload refused while a replay is yet to be queued.
    _kernels: Hold,
}

/// Owns the memory that a plan holds.
pub(super) struct Owners {
    pub uses: Uses,
    _pinned: Vec<Owner>,
}

/// The part of a snapshot that a change of values or shapes leaves alone.
#[derive(Clone)]
struct Resources {
    summary: Arc<Summary>,
    owners: Arc<Owners>,
    sources: Hold,
    kernels: Hold,
}

fn kernel_key(node: &Recorded) -> Option<usize> {
    Some(Arc::as_ptr(&node.kernel.as_ref()?.function).addr())
}

impl Draft {
    pub(super) fn new(nodes: Vec<Recorded>, stated: Stated) -> Self {
        let wiring = Arc::new(Wiring::new(&nodes, Arc::new(stated)));
        let mut draft = Self {
            actions: Actions::new(&Vec::from_iter(nodes.iter().map(|n| n.action.clone()))),
            footprint: Footprint::default(),
            nodes,
            wiring,
            has_other_forms: false,
            launches: BTreeMap::new(),
            host_copies: BTreeSet::new(),
            resources: None,
            plan: None,
        };
        (0..draft.nodes.len()).for_each(|node| draft.list(node));
        draft
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn set(&mut self, node: usize, new: Recorded) {
        let old = &self.nodes[node];
        let is_same_form = new.action.form() == self.wiring.forms[node];
        let has_same_resources = is_same_form
            && new.source.is_none()
            && kernel_key(old) == kernel_key(&new)
            && old
                .uses
                .iter()
                .map(Mark::of)
                .eq(new.uses.iter().map(Mark::of));
        self.has_other_forms |= !is_same_form;
        self.plan = None;
        self.actions.set(node, new.action.clone());
        if has_same_resources {
            self.nodes[node] = new;
        } else {
            self.resources = None;
            self.unlist(node);
            self.nodes[node] = new;
            self.list(node);
        }
    }

    pub(super) fn snapshot(&mut self) -> Snapshot {
        let resources = self.resources.take().unwrap_or_else(|| {
            self.rewire_if_needed();
            self.gather()
        });
        let Resources {
            summary,
            owners,
            sources,
            kernels,
        } = self.resources.insert(resources).clone();
        let plan = self.plan.get_or_insert_with(|| {
            Arc::new(Plan {
                actions: self.actions.clone(),
                wiring: self.wiring.clone(),
                summary,
            })
        });
        Snapshot {
            plan: plan.clone(),
            owners,
            sources,
            _kernels: kernels,
        }
    }

    fn list(&mut self, node: usize) {
        let recorded = &self.nodes[node];
        self.footprint.add(node, &recorded.uses, &self.wiring);
        if let Some(key) = kernel_key(recorded) {
            self.launches.entry(key).or_default().insert(node);
        }
        if recorded.is_host_copy() {
            self.host_copies.insert(node);
        }
    }

    fn unlist(&mut self, node: usize) {
        let recorded = &self.nodes[node];
        self.footprint.remove(node, &recorded.uses, &self.wiring);
        if let Some(nodes) = kernel_key(recorded).and_then(|key| self.launches.get_mut(&key)) {
            nodes.remove(&node);
        }
        self.host_copies.remove(&node);
    }

    fn rewire_if_needed(&mut self) {
        let stated = &self.wiring.stated;
        if self.has_other_forms || !(stated.is_sequence || self.footprint.fits_wiring(&self.nodes))
        {
            self.wiring = Arc::new(Wiring::new(&self.nodes, stated.clone()));
            self.footprint = Footprint::new(&self.nodes, &self.wiring);
            self.has_other_forms = false;
        }
    }

    fn gather(&mut self) -> Resources {
        self.launches.retain(|_, nodes| !nodes.is_empty());
        let launches = self.launches.values().filter_map(BTreeSet::first);
        let kernels = Vec::from_iter(launches.filter_map(|&node| self.nodes[node].kernel.clone()));
        let host_copies = || {
            self.host_copies
                .iter()
                .map(|&node| (node, &self.nodes[node]))
        };
        let sources = || host_copies().filter_map(|(_, recorded)| recorded.source.as_ref());
        let downloads = host_copies().filter_map(|(node, recorded)| match &*recorded.action {
            Action::Download(region) => Some((node, region.bytes())),
            _ => None,
        });
        Resources {
            summary: Arc::new(Summary {
                kernels: kernels.iter().map(|k| k.function.code.clone()).collect(),
                downloads: Arc::new(Layout::new(downloads)),
            }),
            sources: Arc::new(Vec::from_iter(sources().map(|s| s.buffer.clone()))),
            owners: Arc::new(Owners {
                uses: Uses::new(self.footprint.uses(&self.nodes)),
                _pinned: sources().map(|source| source.memory.clone()).collect(),
            }),
            kernels: Arc::new(kernels),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;
    use crate::error::Result;
    use crate::memory::Use;

    // The CPU backend runs nodes in order, so nothing else would notice a missing edge there.
    #[tokio::test]
    async fn the_edges_order_every_conflict_after_any_change() -> Result<()> {
        let stream = Device::best().await?.stream();
        let buffers = (0..6).map(|_| stream.zeros::<u8>(4));
        let buffers = futures::future::try_join_all(buffers).await?;
        let mut random = fastrand::Rng::with_seed(1);
        let mut copy = || {
            let (from, len) = (random.usize(..6), random.usize(1..=4));
            let [from, into] = [from, (from + random.usize(1..6)) % 6].map(|buffer| {
                let start = random.usize(..=4 - len);
                buffers[buffer].slice(start..start + len).unwrap()
            });
            Recorded::copy(stream.device().engine(), &into, &from).unwrap()
        };
        let mut draft = Draft::new(Vec::from_iter((0..5).map(|_| copy())), Stated::default());
        for round in 0..5000 {
            draft.set(round % 5, copy());
            let (wiring, mut ancestors) = (draft.snapshot().plan.wiring.clone(), Vec::<u8>::new());
            let accesses = |node: usize| draft.nodes[node].uses.iter().filter_map(Use::access);
            for node in 0..5 {
                let after = wiring.edges().after(node).iter();
                ancestors.push(after.fold(0, |all, &e| all | ancestors[e] | 1 << e));
                for other in (0..node).filter(|other| ancestors[node] >> other & 1 == 0) {
                    let clashes = |one| accesses(other).any(|a| a.clashes_with(&one));
                    assert!(!accesses(node).any(clashes), "round {round}");
                }
            }
        }
        Ok(())
    }
}
