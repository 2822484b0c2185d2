//! Finds the entries that overlap a range.

use std::ops::{ControlFlow, Range};

use super::entry::{Entry, Key, Progress, Value};
use super::sorted::{Item, Sorted};
use super::tree::{Items, Tree};

/// Which entries a search wants.
#[derive(Clone)]
pub(crate) struct Filter {
    /// They overlap this.
    pub range: Range<usize>,
    /// They have this tag. Many entries of one range with other tags cost only a logarithm.
    pub tag: Option<u64>,
    /// They have made less progress than this.
    pub below: Progress,
}

impl Filter {
    #[inline]
    pub(super) fn wants<T: Value>(&self, entry: &Entry<T>) -> bool {
        entry.range.start < self.range.end
            && self.range.start < entry.range.end
            && self.tag.is_none_or(|tag| tag == entry.tag)
            && entry.value.progress() < self.below
    }

    /// Whether all keys from `first` to `last` have one range, and not the tag.
    fn excludes(&self, first: Key, last: Key) -> bool {
        let is_other = |tag| !(first.2..=last.2).contains(&tag);
        self.tag.is_some_and(is_other) && (first.0, first.1) == (last.0, last.1)
    }
}

pub(super) struct Search<'f, V> {
    pub filter: &'f Filter,
    /// How many more nodes and values it may look at.
    pub steps: usize,
    pub visit: V,
}

impl<'a, V> Search<'_, V> {
    #[inline]
    fn step(&mut self) -> ControlFlow<()> {
        let Some(steps) = self.steps.checked_sub(1) else {
            return ControlFlow::Break(());
        };
        self.steps = steps;
        ControlFlow::Continue(())
    }

    /// Returns a progress that all of `entries` are known to have made.
    #[inline]
    pub(super) fn entries<T: Value>(
        &mut self,
        entries: &'a Sorted<Entry<T>>,
    ) -> ControlFlow<(), Progress>
    where
        V: FnMut(&'a Entry<T>) -> ControlFlow<()>,
    {
        let (mut least, mut unseen) = (Progress::Succeeded, entries.len());
        for (_, entry) in entries.overlapping(&self.filter.range) {
            if self.filter.tag.is_some_and(|tag| tag != entry.tag) {
                continue;
            }
            self.step()?;
            let progress = entry.value.progress();
            if progress < self.filter.below {
                (self.visit)(entry)?;
            }
            (least, unseen) = (least.min(progress), unseen - 1);
        }
        ControlFlow::Continue(if unseen == 0 {
            least
        } else {
            Progress::Pending
        })
    }

    /// The same for a tree, which remembers it, so that later searches skip what has finished.
    pub(super) fn tree<T: Value>(&mut self, tree: &'a Tree<T>) -> ControlFlow<(), Progress>
    where
        V: FnMut(&'a Entry<T>) -> ControlFlow<()>,
    {
        let known = tree.least_progress();
        if known >= self.filter.below {
            return ControlFlow::Continue(known);
        }
        self.step()?;
        let found = match tree.items() {
            Items::Leaf(entries) => self.entries(entries)?,
            Items::Branch(children) => {
                let (mut least, mut unseen) = (Progress::Succeeded, children.len());
                for (index, child) in children.overlapping(&self.filter.range) {
                    let next = children.get(index + 1).map(Item::first_key);
                    if !next.is_some_and(|next| self.filter.excludes(child.first_key(), next)) {
                        (least, unseen) = (least.min(self.tree(child)?), unseen - 1);
                    }
                }
                if unseen == 0 { least } else { known }
            }
        };
        if found > known {
            tree.set_least_progress(found);
        }
        ControlFlow::Continue(found.max(known))
    }
}
