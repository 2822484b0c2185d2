//! The map: a tree, and the tail that follows it.

use std::ops::{ControlFlow, Range};

use super::entry::{Entry, Key, Progress, Value};
use super::removal::Removal;
use super::search::{Filter, Search};
use super::sorted::{Item, Sorted};
use super::tree::{Items, LEAF_CAPACITY, Tree};

/// The most nodes that [`IntervalMap::remove_within`] enters.
const MOST_ENTERED: usize = 32;

/// How many entries [`IntervalMap::shorten_tail`] leaves at most.
const SHORT_TAIL: usize = if cfg!(test) { 2 } else { 8 };

/// Up to this many entries, looking at each is quicker than a search.
const FEW: usize = if cfg!(test) { 2 } else { 4 };

/// An entry whose value has succeeded may be forgotten at any time.
#[derive(Clone)]
pub(crate) struct IntervalMap<T: Value> {
    tail: Sorted<Entry<T>>,
    tree: Option<Tree<T>>,
    /// The greatest key in the tree, if there is one. No key in the tail is less.
    boundary: Key,
    forget_at: Progress,
}

impl<T: Value> Default for IntervalMap<T> {
    fn default() -> Self {
        Self::forgetting_at(Progress::Succeeded)
    }
}

impl<T: Value> IntervalMap<T> {
    /// A map that may forget an entry once it has come this far.
    pub(crate) fn forgetting_at(forget_at: Progress) -> Self {
        Self {
            tail: Sorted::with_capacity(0),
            tree: None,
            boundary: Key::default(),
            forget_at,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.tail.len() + self.tree.as_ref().map_or(0, Tree::len)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.tail.len() == 0 && self.tree.is_none()
    }

    /// Removes everything, and keeps room for a few entries at most.
    pub(crate) fn reset(&mut self) {
        if self.tree.is_none() && self.tail.capacity() <= FEW {
            self.tail.clear();
        } else {
            *self = Self::forgetting_at(self.forget_at);
        }
    }

    /// The entries that `filter` wants, if the map has only a few in all, as most have.
    #[inline]
    pub(crate) fn search_few(&self, filter: &Filter) -> Option<impl Iterator<Item = &Entry<T>>> {
        let is_small = self.tree.is_none() && self.tail.len() <= FEW;
        is_small.then(|| self.tail.iter().filter(|entry| filter.wants(entry)))
    }

    /// Visits the entries that `filter` wants, by key. It breaks when `visit` does, or when it has
    /// looked at `steps` nodes and values.
    #[inline]
    pub(crate) fn search<'a>(
        &'a self,
        filter: &Filter,
        steps: usize,
        visit: impl FnMut(&'a Entry<T>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut search = Search {
            filter,
            steps,
            visit,
        };
        if let Some(tree) = self.tree_at(&filter.range) {
            search.tree(tree)?;
        }
        search.entries(&self.tail).map_continue(drop)
    }

    /// Visits all that overlap `range` and have not succeeded, by key.
    pub(crate) fn for_each<'a>(
        &'a self,
        range: &Range<usize>,
        mut visit: impl FnMut(&'a Entry<T>),
    ) {
        let filter = Filter {
            range: range.clone(),
            tag: None,
            below: Progress::Succeeded,
        };
        let _never_breaks = self.search(&filter, usize::MAX, |entry| {
            visit(entry);
            ControlFlow::Continue(())
        });
    }

    /// Cuts `range` into parts that each have one value or none, in a map without overlaps.
    pub(crate) fn parts(&self, range: &Range<usize>) -> Vec<(Range<usize>, Option<T>)> {
        let (mut parts, mut at) = (Vec::new(), range.start);
        self.for_each(range, |entry| {
            let part = entry.range.start.max(at)..entry.range.end.min(range.end);
            let gap = std::mem::replace(&mut at, part.end)..part.start;
            parts.extend([(gap, None), (part, Some(entry.value.clone()))]);
        });
        parts.push((at..range.end, None));
        parts.retain(|(part, _)| !part.is_empty());
        parts
    }

    /// Adds `entry`, in place of one with its key.
    #[inline(always)]
    pub(crate) fn insert(&mut self, entry: Entry<T>) {
        if let Some(entry) = self.try_as_sole_entry(entry) {
            self.add(entry, true);
        }
    }

    /// Adds `entry` if the map is empty, or has only an entry with its key, which it replaces. That
    /// is so for most buffers. Otherwise it gives `entry` back.
    #[inline(always)]
    fn try_as_sole_entry(&mut self, entry: Entry<T>) -> Option<Entry<T>> {
        match (&self.tree, self.tail.len()) {
            (None, 0) if self.tail.capacity() > 0 => self.tail.push(entry),
            (None, 1) if self.tail[0].key() == entry.key() => self.tail.set_value(0, entry.value),
            _ => return Some(entry),
        }
        None
    }

    /// Adds `entry`, and keeps any that has its key.
    pub(crate) fn insert_beside(&mut self, entry: Entry<T>) {
        self.add(entry, false);
    }

    /// Adds `entry` in place of all that is in its range. If its key is there already, it assumes
    /// that nothing else overlaps it.
    #[inline(always)]
    pub(crate) fn overwrite(&mut self, entry: Entry<T>) {
        if let Some(entry) = self.try_as_sole_entry(entry) {
            self.overwrite_others(entry);
        }
    }

    fn overwrite_others(&mut self, entry: Entry<T>) {
        if let Some(tree) = self.tree.as_mut().filter(|tree| tree.spans(&entry.range)) {
            match tree.value_mut(entry.key()) {
                Some(old) => return *old = entry.value,
                None => self.clear(&entry.range),
            }
        } else {
            let index = self.tail.first_ending_after(entry.range.start);
            match self.tail.get(index) {
                Some(old) if old.key() == entry.key() => {
                    return self.tail.set_value(index, entry.value);
                }
                Some(old) if old.range.start < entry.range.end => self.clear(&entry.range),
                _ => {}
            }
        }
        self.add(entry, false);
    }

    /// Takes `range` out of every entry.
    pub(crate) fn clear(&mut self, range: &Range<usize>) {
        let mut removal = Removal::overlapping(range);
        self.remove(&mut removal);
        for old in removal.straddlers {
            if old.value.progress() >= self.forget_at {
                continue;
            }
            let sides = [old.range.start..range.start, range.end..old.range.end];
            for range in sides.into_iter().filter(|side| !side.is_empty()) {
                let value = old.value.clone();
                // A cut can give two entries one key, and neither stands for the other.
                self.add(
                    Entry {
                        range,
                        value,
                        ..old
                    },
                    false,
                );
            }
        }
    }

    /// Removes the entries that lie within `range`. Among very many that overlap each other, it
    /// may miss some.
    #[inline(always)]
    pub(crate) fn remove_within(&mut self, range: &Range<usize>) {
        if self.tree.is_none() && self.tail.is_within(range) {
            return self.tail.clear();
        }
        self.remove(&mut Removal::within(range, MOST_ENTERED));
    }

    /// Forgets what has finished, and merges neighbours.
    pub(crate) fn prune(&mut self) {
        let mut leaves = Vec::new();
        self.find_leaves_to_prune(|_| {}, |key| leaves.push(key));
        leaves.into_iter().for_each(|key| self.prune_leaf(key));
    }

    /// Forgets a sole entry that has finished, which makes later searches free.
    #[inline]
    pub(crate) fn prune_if_single(&mut self) {
        if self.tail.len() == 1 && self.tail[0].value.progress() >= self.forget_at {
            self.tail.clear();
        }
    }

    /// The slow half of [`prune`](Self::prune), for a snapshot. It gives `found` a key for each
    /// leaf that is worth a [`prune_leaf`](Self::prune_leaf), and shows `pending` what has to stay.
    pub(crate) fn find_leaves_to_prune<'a>(
        &'a self,
        mut pending: impl FnMut(&'a T),
        mut found: impl FnMut(Key),
    ) {
        let mut look_at = |entries: &'a Sorted<Entry<T>>| {
            let (mut least, mut most) = (Progress::Succeeded, Progress::Pending);
            for Entry { value, .. } in entries.iter() {
                let progress = value.progress();
                (least, most) = (least.min(progress), most.max(progress));
                if progress == Progress::Pending {
                    pending(value);
                }
            }
            (least, most > Progress::Pending)
        };
        if let Some(tree) = &self.tree {
            tree.for_each_leaf(&mut |leaf, entries| {
                let (least, has_finished) = look_at(entries);
                leaf.set_least_progress(least);
                if has_finished {
                    found(leaf.first_key());
                }
            });
        }
        if look_at(&self.tail).1 {
            found((usize::MAX, usize::MAX, u64::MAX));
        }
    }

    /// Prunes the few entries around `key`.
    pub(crate) fn prune_leaf(&mut self, key: Key) {
        match &mut self.tree {
            Some(tree) if key <= self.boundary => tree.prune_leaf(key, self.forget_at),
            _ => return self.tail.prune(self.forget_at),
        }
        if let Some(tree) = self.tree.take() {
            self.put_back(tree);
        }
    }

    /// For a tree that has shrunk. A lower boundary lets rising slices use the tail again.
    fn put_back(&mut self, tree: Tree<T>) {
        self.tree = tree.into_root();
        self.boundary = self.tree.as_ref().map(Tree::last_key).unwrap_or_default();
    }

    /// The tree, if it may have something in `range`.
    #[inline]
    fn tree_at(&self, range: &Range<usize>) -> Option<&Tree<T>> {
        self.tree.as_ref().filter(|tree| tree.spans(range))
    }

    #[inline]
    fn add(&mut self, entry: Entry<T>, may_replace: bool) {
        if self.tail.len() == self.tail.capacity() {
            self.make_room();
        }
        match &mut self.tree {
            Some(tree) if entry.key() <= self.boundary => tree.add(entry, may_replace),
            _ => self.tail.add(entry, may_replace),
        }
    }

    /// Leaves the tail at most half full, so that each look at it is paid for by many additions.
    #[cold]
    fn make_room(&mut self) {
        self.tail.prune(self.forget_at);
        let len = self.tail.len();
        if len <= LEAF_CAPACITY / 2 {
            return self.tail.reserve(len.max(2));
        }
        if self.tail.capacity() < LEAF_CAPACITY {
            return self.tail.reserve(LEAF_CAPACITY - len);
        }
        self.move_tail_to_tree(LEAF_CAPACITY);
    }

    /// Makes the next clones cheap, since each copies the tail.
    pub(crate) fn shorten_tail(&mut self) {
        if self.tail.len() > SHORT_TAIL {
            self.move_tail_to_tree(SHORT_TAIL);
        }
    }

    /// The tail has at least two entries. The new one gets room for `capacity`.
    fn move_tail_to_tree(&mut self, capacity: usize) {
        // The last one stays. It may be the rest of a long range that rising slices are cut from.
        let (len, mut tail) = (self.tail.len(), Sorted::with_capacity(capacity));
        tail.insert(0, self.tail.remove(len - 1));
        self.boundary = self.tail[len - 2].key();
        let leaf = Tree::new(Items::Leaf(std::mem::replace(&mut self.tail, tail)));
        match &mut self.tree {
            Some(tree) => tree.append(leaf),
            None => self.tree = Some(leaf),
        }
    }

    fn remove(&mut self, removal: &mut Removal<T>) {
        removal.apply_to_entries(&mut self.tail);
        if let Some(mut tree) = self.tree.take_if(|tree| tree.spans(&removal.range)) {
            if removal.apply_to_tree(&mut tree) {
                tree.discard();
            } else {
                self.put_back(tree);
            }
        }
    }
}

impl<T: Value> Drop for IntervalMap<T> {
    fn drop(&mut self) {
        self.tree.take().into_iter().for_each(Tree::discard);
    }
}
