//! Takes entries out of a range.

use std::ops::Range;

use smallvec::SmallVec;

use super::entry::{Entry, Value};
use super::sorted::{Item, Sorted};
use super::tree::{Items, Tree};

/// Subtrees that lie within the range go whole, so the cost does not depend on their size.
pub(super) struct Removal<T> {
    pub range: Range<usize>,
    /// Whether entries that reach out of the range go too.
    takes_straddlers: bool,
    /// How many more nodes it may enter.
    steps: usize,
    pub straddlers: SmallVec<[Entry<T>; 2]>,
}

impl<T: Value> Removal<T> {
    /// Of all that overlap `range`.
    #[inline]
    pub(super) fn overlapping(range: &Range<usize>) -> Self {
        Self {
            takes_straddlers: true,
            ..Self::within(range, usize::MAX)
        }
    }

    /// Of those that lie within `range`, as far as they are found in `steps` nodes.
    #[inline]
    pub(super) fn within(range: &Range<usize>, steps: usize) -> Self {
        Self {
            range: range.clone(),
            takes_straddlers: false,
            steps,
            straddlers: SmallVec::new(),
        }
    }

    /// The indices of the items that may have something to remove.
    #[inline]
    fn candidates(&self, items: &Sorted<impl Item>) -> Range<usize> {
        let Range { start, end } = self.range;
        let mut first = items.first_ending_after(start);
        let starts_before = |index, at| items.get(index).is_some_and(|i| i.first_key().0 < at);
        while !self.takes_straddlers && starts_before(first + 1, start) {
            first += 1;
        }
        let len = (first..).take_while(|&index| starts_before(index, end));
        first..first + len.count()
    }

    #[inline]
    pub(super) fn apply_to_entries(&mut self, entries: &mut Sorted<Entry<T>>) {
        let (Range { start, end }, candidates) = (self.range.clone(), self.candidates(entries));
        if candidates.is_empty() {
            return;
        }
        let is_within = |entry: &Entry<T>| start <= entry.range.start && entry.range.end <= end;
        entries.extract(
            candidates,
            |entry| is_within(entry) || self.takes_straddlers && entry.range.end > start,
            |entry| {
                if !is_within(&entry) {
                    self.straddlers.push(entry);
                }
            },
        );
    }

    /// Returns whether the whole of `tree` should go.
    pub(super) fn apply_to_tree(&mut self, tree: &mut Tree<T>) -> bool {
        if self.range.start <= tree.first_key().0 && tree.end() <= self.range.end {
            return true;
        }
        if !tree.spans(&self.range) || self.steps == 0 {
            return false;
        }
        self.steps -= 1;
        tree.change(|items| match items {
            Items::Leaf(entries) => self.apply_to_entries(entries),
            Items::Branch(children) => {
                let mut removed = Sorted::with_capacity(0);
                children.extract(
                    self.candidates(children),
                    |child| self.apply_to_tree(child),
                    |child| removed.insert(removed.len(), child),
                );
                // As one tree, since small subtrees add up.
                if removed.len() > 0 {
                    Tree::new(Items::Branch(removed)).discard();
                }
            }
        });
        tree.len() == 0
    }
}
