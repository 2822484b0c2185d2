//! Values by byte range, where ranges may overlap.
//!
//! It is a treap whose nodes are shared between clones and copied when written. So a clone takes
//! constant time, and is a snapshot that later changes do not reach.

use std::cmp::Ordering;
use std::ops::{ControlFlow, Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use smallvec::SmallVec;

use crate::sys;

/// Freeing more nodes than this is no work for a caller, a submitter or the reactor.
const MOST_FREED_IN_PLACE: usize = 512;

/// The start, the end and the tag of an entry.
pub(crate) type Key = (usize, usize, u64);

pub(super) const ALL_TAGS: RangeInclusive<u64> = 0..=u64::MAX;

pub(crate) trait Value: Clone + Send + Sync + 'static {
    /// How far it has come, so that searches can skip it. It never falls.
    fn progress(&self) -> u8 {
        0
    }
}

#[derive(Clone)]
pub(crate) struct Entry<T> {
    /// Never empty.
    pub range: Range<usize>,
    /// Tells entries of one range apart.
    pub tag: u64,
    pub value: T,
}

impl<T> Entry<T> {
    pub(crate) fn key(&self) -> Key {
        (self.range.start, self.range.end, self.tag)
    }

    fn overlaps(&self, range: &Range<usize>) -> bool {
        self.range.start < range.end && range.start < self.range.end
    }
}

#[derive(Clone)]
pub(crate) struct IntervalMap<T: Value>(Link<T>);

type Link<T> = Option<Arc<Node<T>>>;

struct Node<T> {
    entry: Entry<T>,
    left: Link<T>,
    right: Link<T>,
    priority: u32,
    // These three describe the whole subtree.
    len: usize,
    max_end: usize,
    /// At most the least progress. Searches raise it, for the benefit of every clone.
    progress: AtomicU8,
}

impl<T: Value> Default for IntervalMap<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Value> IntervalMap<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        len(&self.0)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Adds `entry`, in place of any with its key.
    #[inline]
    pub(crate) fn insert(&mut self, entry: Entry<T>) {
        let priority = priority_of(entry.key());
        insert(&mut self.0, entry, priority);
    }

    pub(crate) fn remove(&mut self, key: Key) {
        remove(&mut self.0, key);
    }

    /// Visits the entries that overlap `range`, have one of `tags` and have made less progress than
    /// `below`, by key. It stops when `visit` says so, or after `steps` nodes. Many entries of one
    /// range with other tags cost only a logarithm.
    #[inline]
    pub(crate) fn search<'a>(
        &'a self,
        range: &Range<usize>,
        tags: RangeInclusive<u64>,
        below: u8,
        steps: usize,
        visit: impl FnMut(&'a Entry<T>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut search = Search {
            range,
            tags,
            below,
            steps,
            visit,
        };
        search.descend(&self.0, None, None)
    }

    /// A [`search`](Self::search) that never stops early.
    pub(crate) fn for_each<'a>(
        &'a self,
        range: &Range<usize>,
        below: u8,
        mut visit: impl FnMut(&'a Entry<T>),
    ) {
        let _never_breaks = self.search(range, ALL_TAGS, below, usize::MAX, |entry| {
            visit(entry);
            ControlFlow::Continue(())
        });
    }

    /// The first `most` entries whose keys are greater than `key`.
    pub(crate) fn entries_after(&self, key: Option<Key>, most: usize) -> Vec<&Entry<T>> {
        let mut entries = Vec::with_capacity(most.min(self.len()));
        collect_after(&self.0, key, most, &mut entries);
        entries
    }

    /// Removes entries that lie within `range`: all of them if no two entries overlap, and
    /// otherwise as many as a short search finds.
    #[inline]
    pub(crate) fn thin_out(&mut self, range: &Range<usize>) {
        if self.first_overlap(range).is_some() {
            remove_within(&mut self.0, range, false, &mut 512);
        }
    }

    /// Takes `range` out of every entry.
    #[inline]
    pub(crate) fn clear(&mut self, range: &Range<usize>) {
        if self.first_overlap(range).is_some() {
            self.cut_out(range);
        }
    }

    /// Makes `entry` the only one over its range, in a map whose entries do not overlap.
    #[inline]
    pub(crate) fn overwrite(&mut self, entry: Entry<T>) {
        if (self.first_overlap(&entry.range)).is_some_and(|old| old.key() != entry.key()) {
            self.cut_out(&entry.range);
        }
        self.insert(entry);
    }

    /// Any entry that overlaps `range`, whatever its progress.
    #[inline]
    fn first_overlap(&self, range: &Range<usize>) -> Option<&Entry<T>> {
        let mut node = self.0.as_deref()?;
        while !node.entry.overlaps(range) {
            let left = (node.left.as_deref()).filter(|left| left.max_end > range.start);
            node = left.or(node.right.as_deref())?;
        }
        Some(&node.entry)
    }

    fn cut_out(&mut self, range: &Range<usize>) {
        let mut straddlers = SmallVec::<[Entry<T>; 2]>::new();
        for edge in [range.start, range.end] {
            // Only an entry with bytes on both sides of `edge` overlaps this.
            self.for_each(&(edge..edge), u8::MAX, |entry| {
                if edge == range.start || entry.range.start >= range.start {
                    straddlers.push(entry.clone());
                }
            });
        }
        straddlers.iter().for_each(|entry| self.remove(entry.key()));
        remove_within(&mut self.0, range, false, &mut { usize::MAX });
        for entry in straddlers {
            let sides = [entry.range.start..range.start, range.end..entry.range.end];
            for range in sides.into_iter().filter(|side| !side.is_empty()) {
                self.insert_beside(Entry {
                    range,
                    ..entry.clone()
                });
            }
        }
    }

    /// Adds `entry`, under another tag if its key is taken.
    fn insert_beside(&mut self, mut entry: Entry<T>) {
        while self.contains(entry.key()) {
            entry.tag = entry.tag.wrapping_add(1);
        }
        self.insert(entry);
    }

    fn contains(&self, key: Key) -> bool {
        let mut link = &self.0;
        while let Some(node) = link {
            link = match key.cmp(&node.entry.key()) {
                Ordering::Less => &node.left,
                Ordering::Equal => return true,
                Ordering::Greater => &node.right,
            };
        }
        false
    }
}

impl<T: Value> Drop for IntervalMap<T> {
    #[inline]
    fn drop(&mut self) {
        discard(&mut self.0);
    }
}

impl<T> Node<T> {
    /// Follows every change to the node or below it.
    fn refresh(&mut self) {
        let children = || self.left.iter().chain(&self.right);
        let (len, max_end) = children().fold((1, self.entry.range.end), |(len, end), child| {
            (len + child.len, end.max(child.max_end))
        });
        (self.len, self.max_end) = (len, max_end);
        *self.progress.get_mut() = 0;
    }
}

impl<T: Clone> Clone for Node<T> {
    fn clone(&self) -> Self {
        Self {
            entry: self.entry.clone(),
            left: self.left.clone(),
            right: self.right.clone(),
            progress: AtomicU8::new(0),
            ..*self
        }
    }
}

fn len<T>(link: &Link<T>) -> usize {
    link.as_ref().map_or(0, |node| node.len)
}

/// A hash, so that keys that come in order still give a balanced tree.
fn priority_of((start, end, tag): Key) -> u32 {
    let mix = |hash: u64, word: u64| {
        let product = u128::from(hash ^ word) * 0x9E37_79B9_7F4A_7C15;
        (product >> 64) as u64 ^ product as u64
    };
    let words = [start as u64, end as u64, tag, 0];
    (words.into_iter().fold(0x2545_F491_4F6C_DD1D, mix) >> 32) as u32
}

#[inline]
fn discard<T: Value>(link: &mut Link<T>) {
    if let Some(node) = link.take()
        && node.len > MOST_FREED_IN_PLACE
        && Arc::strong_count(&node) == 1
    {
        sys::drop_elsewhere(node);
    }
}

fn insert<T: Value>(link: &mut Link<T>, entry: Entry<T>, priority: u32) {
    if let Some(node) = link.as_mut().filter(|node| node.priority >= priority) {
        let node = Arc::make_mut(node);
        match entry.key().cmp(&node.entry.key()) {
            Ordering::Less => insert(&mut node.left, entry, priority),
            Ordering::Equal => node.entry = entry,
            Ordering::Greater => insert(&mut node.right, entry, priority),
        }
        return node.refresh();
    }
    let (left, right) = split(link.take(), entry.key());
    let mut node = Node {
        entry,
        left,
        right,
        priority,
        len: 0,
        max_end: 0,
        progress: AtomicU8::new(0),
    };
    node.refresh();
    *link = Some(Arc::new(node));
}

/// Those before `key`, and the others.
fn split<T: Value>(link: Link<T>, key: Key) -> (Link<T>, Link<T>) {
    let Some(mut shared) = link else {
        return (None, None);
    };
    let node = Arc::make_mut(&mut shared);
    if node.entry.key() < key {
        let (before, others) = split(node.right.take(), key);
        node.right = before;
        node.refresh();
        (Some(shared), others)
    } else {
        let (before, others) = split(node.left.take(), key);
        node.left = others;
        node.refresh();
        (before, Some(shared))
    }
}

/// Every key of `left` is less than those of `right`.
fn join<T: Value>(left: Link<T>, right: Link<T>) -> Link<T> {
    match (left, right) {
        (None, only) | (only, None) => only,
        (Some(mut left), Some(right)) if left.priority >= right.priority => {
            let node = Arc::make_mut(&mut left);
            node.right = join(node.right.take(), Some(right));
            node.refresh();
            Some(left)
        }
        (left, Some(mut right)) => {
            let node = Arc::make_mut(&mut right);
            node.left = join(left, node.left.take());
            node.refresh();
            Some(right)
        }
    }
}

fn remove<T: Value>(link: &mut Link<T>, key: Key) {
    let Some(node) = link.as_mut().map(Arc::make_mut) else {
        return;
    };
    match key.cmp(&node.entry.key()) {
        Ordering::Less => remove(&mut node.left, key),
        Ordering::Equal => return *link = join(node.left.take(), node.right.take()),
        Ordering::Greater => remove(&mut node.right, key),
    }
    node.refresh();
}

/// `start_inside` says that no entry here starts before `range`. It gives up after `steps` nodes.
fn remove_within<T: Value>(
    link: &mut Link<T>,
    range: &Range<usize>,
    start_inside: bool,
    steps: &mut usize,
) {
    let Some(node) = link.as_mut().filter(|node| node.max_end > range.start) else {
        return;
    };
    if start_inside && node.max_end <= range.end {
        return discard(link);
    }
    let Some(steps_left) = steps.checked_sub(1) else {
        return;
    };
    *steps = steps_left;
    let node = Arc::make_mut(node);
    let Range { start, end } = node.entry.range;
    if start >= range.start {
        remove_within(&mut node.left, range, start_inside, steps);
    }
    if start < range.end {
        remove_within(&mut node.right, range, start >= range.start, steps);
    }
    if start >= range.start && end <= range.end {
        *link = join(node.left.take(), node.right.take());
    } else {
        node.refresh();
    }
}

struct Search<'r, V> {
    range: &'r Range<usize>,
    tags: RangeInclusive<u64>,
    below: u8,
    steps: usize,
    visit: V,
}

impl<V> Search<'_, V> {
    /// The keys under `link` lie between those of `after` and `before`.
    fn descend<'a, T: Value>(
        &mut self,
        link: &'a Link<T>,
        after: Option<&Entry<T>>,
        before: Option<&Entry<T>>,
    ) -> ControlFlow<()>
    where
        V: FnMut(&'a Entry<T>) -> ControlFlow<()>,
    {
        let Some(node) = link
            .as_deref()
            .filter(|node| node.max_end > self.range.start)
        else {
            return ControlFlow::Continue(());
        };
        let known = node.progress.load(Acquire);
        let has_other_tags = after.zip(before).is_some_and(|(after, before)| {
            after.range == before.range
                && (after.tag >= *self.tags.end() || before.tag <= *self.tags.start())
        });
        if known >= self.below || has_other_tags {
            return ControlFlow::Continue(());
        }
        if self.steps == 0 {
            return ControlFlow::Break(());
        }
        self.steps -= 1;
        let entry = &node.entry;
        self.descend(&node.left, after, Some(entry))?;
        if entry.range.start >= self.range.end {
            return ControlFlow::Continue(());
        }
        let mut progress = 0;
        if entry.overlaps(self.range) && self.tags.contains(&entry.tag) {
            progress = entry.value.progress();
            if progress < self.below {
                (self.visit)(entry)?;
            }
        }
        self.descend(&node.right, Some(entry), before)?;
        let children = node.left.iter().chain(&node.right);
        let least = children.fold(progress, |least, c| least.min(c.progress.load(Acquire)));
        if least > known {
            // Racing searches may lower it again, to a value that is still true.
            node.progress.store(least, Release);
        }
        ControlFlow::Continue(())
    }
}

fn collect_after<'a, T>(
    link: &'a Link<T>,
    key: Option<Key>,
    most: usize,
    entries: &mut Vec<&'a Entry<T>>,
) {
    let Some(node) = link.as_deref().filter(|_| entries.len() < most) else {
        return;
    };
    if Some(node.entry.key()) > key {
        collect_after(&node.left, key, most, entries);
        if entries.len() < most {
            entries.push(&node.entry);
        }
    }
    collect_after(&node.right, key, most, entries);
}
