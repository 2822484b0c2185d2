//! The order between a graph's steps.

/// How many of a step's latest predecessors are searched for a path that makes an edge needless.
const SEARCHED: usize = 4;

/// Edges that others imply are left out where that is cheap to see, since drivers run a plain
/// chain fastest.
#[derive(Clone, Default)]
pub(super) struct Edges(Vec<Vertex>);

#[derive(Clone)]
struct Vertex {
    /// Ascending.
    after: Vec<usize>,
    /// It follows every step below this.
    follows_below: usize,
}

impl Edges {
    pub(super) fn after(&self, step: usize) -> &[usize] {
        &self.0[step].after
    }

    /// Adds a step that follows `needed`, and returns its index.
    pub(super) fn push(&mut self, mut needed: Vec<usize>) -> usize {
        needed.sort_unstable();
        needed.dedup();
        let inherited = needed.iter().map(|&step| self.0[step].follows_below);
        let inherited = inherited.max().unwrap_or(0);
        needed.retain(|&step| step >= inherited);
        let adjoining = needed.iter().zip(inherited..).take_while(|(a, b)| *a == b);
        let follows_below = inherited + adjoining.count();
        let after = needed
            .iter()
            .copied()
            .filter(|&step| !self.leads_to_any(step, &needed));
        self.0.push(Vertex {
            after: after.collect(),
            follows_below,
        });
        self.0.len() - 1
    }

    /// Whether all of `other`'s order is sure to hold here. Both have the same steps.
    pub(super) fn implies(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| {
            other.after.iter().all(|&step| {
                step < own.follows_below
                    || own.after.binary_search(&step).is_ok()
                    || self.leads_to_any(step, &own.after)
            })
        })
    }

    /// The order of both, which have the same steps.
    pub(super) fn union(&self, other: &Self) -> Self {
        let mut both = Self::default();
        for (own, other) in self.0.iter().zip(&other.0) {
            both.push([&own.after[..], &other.after].concat());
        }
        both
    }

    fn leads_to_any(&self, step: usize, later: &[usize]) -> bool {
        let mut searched = later.iter().rev().take(SEARCHED);
        searched.any(|&later| self.after(later).binary_search(&step).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::Edges;

    fn edges(lists: &[&[usize]]) -> Edges {
        let mut edges = Edges::default();
        for list in lists {
            edges.push(list.to_vec());
        }
        edges
    }

    #[test]
    fn a_chain_keeps_one_edge_a_step_and_implies_every_order() {
        let chain = edges(&[&[], &[0], &[0, 1], &[0, 1, 2]]);
        assert_eq!([chain.after(2), chain.after(3)], [[1], [2]]);
        let fork = edges(&[&[], &[0], &[0], &[0]]);
        assert!(chain.implies(&fork) && !fork.implies(&chain));
    }

    #[test]
    fn a_union_implies_both_parts() {
        let (one, other) = (edges(&[&[], &[], &[0]]), edges(&[&[], &[], &[1]]));
        assert!(!one.implies(&other));
        let both = one.union(&other);
        assert!(both.implies(&one) && both.implies(&other));
    }
}
