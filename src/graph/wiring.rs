//! Infers the edges between nodes from the byte ranges that they use.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::action::{Form, Recorded};
use super::edges::Edges;
use crate::memory::Use;
use crate::runtime::Mode;
use crate::runtime::interval_map::{Entry, IntervalMap, Value};

/// Where a use meets more nodes or pieces than this, some freedom to run side by side is given up.
/// Otherwise many uses after many others would need an edge for each pair.
const WIDEST: usize = 16;

/// The order that the user has stated.
#[derive(Default)]
pub(super) struct Stated {
    pub is_sequence: bool,
    /// For a node, the earlier ones that it follows.
    pub after: HashMap<usize, Vec<usize>>,
}

/// A use, which keeps nothing alive.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Mark {
    pub allocation: usize,
    pub range: Range<usize>,
    pub mode: Mode,
}

impl Mark {
    pub(super) fn of(used: &Use) -> Self {
        let access = used.region.access(used.mode);
        Self {
            allocation: access.tracker.id(),
            range: access.range,
            mode: used.mode,
        }
    }
}

/// How the nodes used memory at one moment. Its edges serve until a change needs others.
pub(super) struct Wiring {
    pub stated: Arc<Stated>,
    pub forms: Vec<Form>,
    pub steps: usize,
    marks: Vec<SmallVec<[Mark; 2]>>,
    edges: OnceLock<Edges>,
}

impl Wiring {
    pub(super) fn new(nodes: &[Recorded], stated: Arc<Stated>) -> Self {
        let marks = |node: &Recorded| node.uses.iter().map(Mark::of).collect();
        let forms = Vec::from_iter(nodes.iter().map(|node| node.action.form()));
        Self {
            stated,
            steps: forms.iter().map(|form| form.steps).sum(),
            forms,
            marks: nodes.iter().map(marks).collect(),
            edges: OnceLock::new(),
        }
    }

    /// The allocation that a node's use had here, if `mark` asks no more than that use did.
    /// Uses with one origin have the edges that they need between them.
    pub(super) fn origin(&self, node: usize, position: usize, mark: &Mark) -> Option<usize> {
        let old = self.marks[node].get(position)?;
        let is_within = old.range.start <= mark.range.start && mark.range.end <= old.range.end;
        (is_within && old.mode == mark.mode).then_some(old.allocation)
    }

    /// Slow, the first time.
    pub(super) fn edges(&self) -> &Edges {
        self.edges.get_or_init(|| self.infer())
    }

    fn infer(&self) -> Edges {
        let (mut edges, mut history) = (Edges::default(), History::default());
        // For each node, the steps whose end is its own. An empty node passes on what it follows.
        let mut ends = Vec::<Vec<usize>>::with_capacity(self.forms.len());
        for (node, form) in self.forms.iter().enumerate() {
            let mut earlier = self.stated.after.get(&node).cloned().unwrap_or_default();
            if self.stated.is_sequence {
                earlier.extend(node.checked_sub(1));
            } else {
                for mark in &self.marks[node] {
                    history.apply(node, mark, &mut earlier);
                }
            }
            let mut after: Vec<_> = earlier.iter().flat_map(|&e| &ends[e]).copied().collect();
            after.sort_unstable();
            after.dedup();
            for _ in 0..form.steps {
                after = vec![edges.push(after)];
            }
            ends.push(after);
        }
        edges
    }
}

#[derive(Default)]
struct History {
    /// By allocation.
    pieces: HashMap<usize, IntervalMap<Piece>>,
    links: Vec<Link>,
}

/// Bytes that have all been used alike. Its lists are in `links`, so that cutting it copies none.
#[derive(Clone, Copy, Default)]
struct Piece {
    mode: Option<Mode>,
    /// The latest uses, which may run side by side.
    latest: Option<usize>,
    /// The uses that those follow.
    before: Option<usize>,
}

impl Value for Piece {}

struct Link {
    node: usize,
    next: Option<usize>,
    len: usize,
    /// A node that follows the whole list from here on, and so can stand for it.
    follower: Option<usize>,
}

impl History {
    /// Records a use, and adds the nodes that it follows to `earlier`.
    fn apply(&mut self, node: usize, mark: &Mark, earlier: &mut Vec<usize>) {
        let pieces = self.pieces.entry(mark.allocation).or_default();
        let parts = pieces.parts(&mark.range);
        let is_wide = parts.len() > WIDEST;
        let mode = if is_wide { Mode::Modify } else { mark.mode };
        for (part, piece) in parts {
            let mut piece = piece.unwrap_or_default();
            if !piece.mode.is_some_and(|latest| latest.may_share_with(mode)) {
                (piece.mode, piece.before) = (Some(mode), piece.latest.take());
            }
            follow(&mut self.links, piece.before, node, earlier);
            self.links.push(Link {
                node,
                next: piece.latest,
                len: piece.latest.map_or(0, |next| self.links[next].len) + 1,
                follower: None,
            });
            piece.latest = Some(self.links.len() - 1);
            if mode.may_share_with(mode) {
                pieces.overwrite(Entry::untagged(part, piece));
            } else if part.start == mark.range.start {
                // Later uses follow only this node, so one piece does for the whole range.
                pieces.overwrite(Entry::untagged(mark.range.clone(), piece));
            }
        }
        earlier.retain(|&other| other != node);
    }
}

fn follow(links: &mut [Link], mut list: Option<usize>, node: usize, earlier: &mut Vec<usize>) {
    while let Some(link) = list.map(|at| &mut links[at]) {
        if let Some(follower) = link.follower {
            return earlier.push(follower);
        }
        link.follower = (link.len > WIDEST).then_some(node);
        earlier.push(link.node);
        list = link.next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Uses = Vec<(Range<usize>, Mode)>;

    /// For each use of one allocation, the earlier ones that it follows.
    fn infer(uses: &Uses) -> Vec<Vec<usize>> {
        let mut history = History::default();
        let found = uses
            .iter()
            .cloned()
            .enumerate()
            .map(|(node, (range, mode))| {
                let mut earlier = Vec::new();
                history.apply(
                    node,
                    &Mark {
                        allocation: 1,
                        range,
                        mode,
                    },
                    &mut earlier,
                );
                earlier
            });
        found.collect()
    }

    #[test]
    fn only_conflicts_make_edges() {
        let uses = vec![
            (0..4, Mode::Overwrite),
            (4..8, Mode::Modify),
            (0..8, Mode::Read),
            (0..4, Mode::Read),
        ];
        assert_eq!(infer(&uses), [vec![], vec![], vec![0, 1], vec![0]]);
    }

    // The CPU backend runs nodes in order, so nothing else would notice a missing edge there.
    #[test]
    fn every_conflict_is_ordered_and_survives_pruning() {
        let modes = [Mode::Read, Mode::Update, Mode::Modify, Mode::Overwrite];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut mode, longest) = (Mode::Read, random.usize(1..60));
            let uses = Uses::from_iter((0..128).map(|_| {
                if random.u64(0..=seed % 40) == 0 {
                    mode = modes[random.usize(..modes.len())];
                }
                let start = random.usize(0..40);
                (start..start + random.usize(1..=longest), mode)
            }));
            let (mut edges, mut ancestors) = (Edges::default(), Vec::<u128>::new());
            for (node, earlier) in infer(&uses).into_iter().enumerate() {
                edges.push(earlier);
                let after = edges.after(node).iter();
                ancestors.push(after.fold(0, |all, &e| all | ancestors[e] | 1 << e));
                let (range, mode) = &uses[node];
                for (other, (its_range, its_mode)) in uses[..node].iter().enumerate() {
                    let overlaps = range.start < its_range.end && its_range.start < range.end;
                    let is_ordered = ancestors[node] >> other & 1 == 1;
                    assert!(
                        is_ordered || !overlaps || mode.may_share_with(*its_mode),
                        "seed {seed}"
                    );
                }
            }
        }
    }

    #[test]
    fn many_uses_after_many_others_need_few_edges() {
        let whole = |mode| (0..1000).map(move |_| (0..1000, mode));
        let parts = (0..1000).map(|at| (at..at + 1, Mode::Modify));
        let uses = whole(Mode::Update).chain(whole(Mode::Read)).chain(parts);
        let uses: Uses = uses.chain(whole(Mode::Read)).collect();
        assert!(infer(&uses).iter().map(Vec::len).sum::<usize>() < 3 * uses.len());
    }
}
