//! How a whole graph uses memory, kept up to date as its nodes change.

use std::collections::{BTreeMap, BTreeSet};

use super::action::Recorded;
use super::wiring::{Mark, Wiring};
use crate::memory::Use;
use crate::runtime::Mode;
use crate::runtime::interval_map::{self, IntervalMap};

/// For each distinct use, the nodes that make it and its position among their uses.
#[derive(Default)]
pub(super) struct Footprint(BTreeMap<Key, BTreeSet<(usize, usize)>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    allocation: usize,
    range: (usize, usize),
    mode: u8,
    origin: Option<usize>,
}

fn keys(node: usize, uses: &[Use], wiring: &Wiring) -> impl Iterator<Item = (usize, Key)> {
    uses.iter()
        .map(Mark::of)
        .enumerate()
        .map(move |(position, mark)| {
            let key = Key {
                allocation: mark.allocation,
                range: (mark.range.start, mark.range.end),
                mode: mark.mode as u8,
                origin: wiring.origin(node, position, &mark),
            };
            (position, key)
        })
}

impl Footprint {
    pub(super) fn new(nodes: &[Recorded], wiring: &Wiring) -> Self {
        let mut footprint = Self::default();
        for (node, recorded) in nodes.iter().enumerate() {
            footprint.add(node, &recorded.uses, wiring);
        }
        footprint
    }

    pub(super) fn add(&mut self, node: usize, uses: &[Use], wiring: &Wiring) {
        for (position, key) in keys(node, uses, wiring) {
            self.0.entry(key).or_default().insert((node, position));
        }
    }

    pub(super) fn remove(&mut self, node: usize, uses: &[Use], wiring: &Wiring) {
        for (position, key) in keys(node, uses, wiring) {
            let users = self.0.get_mut(&key).expect("the use was added");
            users.remove(&(node, position));
            if users.is_empty() {
                self.0.remove(&key);
            }
        }
    }

    /// Whether the wiring's edges are sure to order every conflict. They do where each allocation
    /// has taken the place of just one, or has no conflicts.
    pub(super) fn fits_wiring(&self, nodes: &[Recorded]) -> bool {
        let entries = Vec::from_iter(self.entries());
        let mode = |entry: &Entry<'_>| nodes[entry.first.0].uses[entry.first.1].mode;
        let mut allocations = entries.chunk_by(|a, b| a.key.allocation == b.key.allocation);
        allocations.all(|all| {
            let (one, node) = (&all[0], all[0].first.0);
            all.iter()
                .all(|e| e.key.origin.is_some() && e.key.origin == one.key.origin)
                || all.iter().all(|e| (e.first.0, e.last_node) == (node, node))
                || all.iter().all(|e| mode(e).may_share_with(mode(one)))
        })
    }

    /// What a replay declares. Bytes that the graph has overwritten by the time it uses them count
    /// as overwritten only, so they need no clean input.
    pub(super) fn uses(&self, nodes: &[Recorded]) -> Vec<Use> {
        let mut entries = Vec::from_iter(self.entries());
        entries.sort_unstable_by_key(|entry| (entry.key.allocation, entry.first));
        let mut uses = Vec::new();
        for all in entries.chunk_by(|a, b| a.key.allocation == b.key.allocation) {
            let mut overwritten = IntervalMap::default();
            for Entry { key, first, .. } in all {
                let (Use { region, mode, .. }, (start, end)) =
                    (&nodes[first.0].uses[first.1], key.range);
                let parts = overwritten.parts(&(start..end)).into_iter();
                for (gap, _) in parts.filter(|(_, is_overwritten)| is_overwritten.is_none()) {
                    uses.push(Use::new(
                        &region.part(gap.start - start..gap.end - start),
                        *mode,
                    ));
                }
                if *mode == Mode::Overwrite {
                    overwritten.overwrite(interval_map::Entry::untagged(start..end, ()));
                }
            }
        }
        uses
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.0.iter().filter_map(|(key, users)| {
            let (first, last_node) = (*users.first()?, users.last()?.0);
            Some(Entry {
                key,
                first,
                last_node,
            })
        })
    }
}

struct Entry<'a> {
    key: &'a Key,
    first: (usize, usize),
    last_node: usize,
}
