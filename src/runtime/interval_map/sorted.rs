//! The contents of one node: a sorted vector that can be searched for overlaps.

use std::ops::{Index, Range};

use super::entry::{Entry, Key, Progress, Value};

/// An entry, or a subtree.
pub(super) trait Item {
    /// The least key in it.
    fn first_key(&self) -> Key;
    /// The greatest end in it.
    fn end(&self) -> usize;
}

impl<T> Item for Entry<T> {
    #[inline]
    fn first_key(&self) -> Key {
        self.key()
    }

    #[inline]
    fn end(&self) -> usize {
        self.range.end
    }
}

#[derive(Clone)]
pub(super) struct Sorted<I>(Vec<Slot<I>>);

#[derive(Clone)]
struct Slot<I> {
    /// The greatest end of this item and all before it. Unlike the ends themselves it never falls,
    /// so a binary search can find the first item that overlaps a range.
    max_end: usize,
    item: I,
}

impl<I: Item> Sorted<I> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.0.capacity()
    }

    pub(super) fn reserve(&mut self, additional: usize) {
        self.0.reserve_exact(additional);
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&I> {
        self.0.get(index).map(|slot| &slot.item)
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &I> {
        self.0.iter().map(|slot| &slot.item)
    }

    #[inline]
    pub(super) fn max_end(&self) -> usize {
        self.0.last().map_or(0, |slot| slot.max_end)
    }

    /// Whether every item lies within `range`.
    #[inline]
    pub(super) fn is_within(&self, range: &Range<usize>) -> bool {
        let starts_within = |first: &I| range.start <= first.first_key().0;
        self.get(0).is_none_or(starts_within) && self.max_end() <= range.end
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// The index of the first item that ends after `at`, or else the length.
    #[inline]
    pub(super) fn first_ending_after(&self, at: usize) -> usize {
        self.partition_point(|slot| slot.max_end <= at)
    }

    /// How many items have a key up to `key`.
    #[inline]
    pub(super) fn count_up_to(&self, key: Key) -> usize {
        // Comparing starts alone needs no branches, and seldom leaves anything to decide.
        let by_start = self.partition_point(|slot| slot.item.first_key().0 <= key.0);
        match &self.0[..by_start] {
            [rest @ .., last] if last.item.first_key() > key => {
                rest.partition_point(|slot| slot.item.first_key() <= key)
            }
            _ => by_start,
        }
    }

    /// The last item with a key up to `key`. Its range must stay as it is.
    #[inline]
    pub(super) fn last_up_to_mut(&mut self, key: Key) -> Option<&mut I> {
        let index = self.count_up_to(key).checked_sub(1)?;
        Some(&mut self.0[index].item)
    }

    /// Tries the last slot first, since ranges often come in rising order.
    #[inline]
    fn partition_point(&self, is_before: impl Fn(&Slot<I>) -> bool) -> usize {
        match &self.0[..] {
            [rest @ .., last] if !is_before(last) => rest.partition_point(is_before),
            all => all.len(),
        }
    }

    /// The items that overlap `range`, with their indices.
    #[inline]
    pub(super) fn overlapping(&self, range: &Range<usize>) -> impl Iterator<Item = (usize, &I)> {
        let (&Range { start, end }, first) = (range, self.first_ending_after(range.start));
        let items = (first..).zip(self.0[first..].iter().map(|slot| &slot.item));
        let items = items.take_while(move |(_, item)| item.first_key().0 < end);
        items.filter(move |(_, item)| item.end() > start)
    }

    /// Adds an item that belongs after all that are here.
    #[inline]
    pub(super) fn push(&mut self, item: I) {
        let max_end = self.max_end().max(item.end());
        self.0.push(Slot { max_end, item });
    }

    #[inline]
    pub(super) fn insert(&mut self, index: usize, item: I) {
        if index == self.len() {
            return self.push(item);
        }
        self.0.insert(index, Slot { max_end: 0, item });
        self.refresh(index..index + 1);
    }

    pub(super) fn remove(&mut self, index: usize) -> I {
        let slot = self.0.remove(index);
        self.refresh(index..index);
        slot.item
    }

    /// Changes an item in a way that keeps the order.
    #[inline]
    pub(super) fn change<R>(&mut self, index: usize, change: impl FnOnce(&mut I) -> R) -> R {
        let result = change(&mut self.0[index].item);
        self.refresh(index..index + 1);
        result
    }

    /// Shows the items at `indices` to `should_go`, and hands those that should to `take`.
    #[inline]
    pub(super) fn extract(
        &mut self,
        indices: Range<usize>,
        mut should_go: impl FnMut(&mut I) -> bool,
        mut take: impl FnMut(I),
    ) {
        let mut kept = indices.clone();
        for slot in self.0.extract_if(indices, |slot| should_go(&mut slot.item)) {
            kept.end -= 1;
            take(slot.item);
        }
        self.refresh(kept);
    }

    /// Adds items that belong after all that are here.
    pub(super) fn append(&mut self, mut later: Self) {
        let first = self.len();
        self.0.append(&mut later.0);
        self.refresh(first..self.len());
    }

    pub(super) fn split_off(&mut self, at: usize) -> Self {
        let mut later = Self(self.0.split_off(at));
        later.refresh(0..later.len());
        later
    }

    /// Recomputes `max_end` in the slots that have `changed`, and beyond for as long as it differs.
    #[inline]
    fn refresh(&mut self, changed: Range<usize>) {
        let (before, slots) = self.0.split_at_mut(changed.start);
        let mut max_end = before.last().map_or(0, |slot| slot.max_end);
        for (index, slot) in (changed.start..).zip(slots) {
            max_end = max_end.max(slot.item.end());
            if slot.max_end == max_end && index >= changed.end {
                break;
            }
            slot.max_end = max_end;
        }
    }
}

impl<I> Index<usize> for Sorted<I> {
    type Output = I;

    #[inline]
    fn index(&self, index: usize) -> &I {
        &self.0[index].item
    }
}

impl<T: Value> Sorted<Entry<T>> {
    /// Adds `entry`. If `may_replace`, it takes the place of one with its key.
    #[inline]
    pub(super) fn add(&mut self, entry: Entry<T>, may_replace: bool) {
        let index = self.count_up_to(entry.key());
        match self.0[..index].last_mut() {
            Some(old) if may_replace && old.item.key() == entry.key() => {
                old.item.value = entry.value;
            }
            _ => self.insert(index, entry),
        }
    }

    #[inline]
    pub(super) fn set_value(&mut self, index: usize, value: T) {
        self.0[index].item.value = value;
    }

    /// Forgets the entries that have reached `forget_at`, and merges neighbours.
    pub(super) fn prune(&mut self, forget_at: Progress) {
        self.0.retain(|slot| slot.item.value.progress() < forget_at);
        self.0
            .dedup_by(|Slot { item: next, .. }, Slot { item, .. }| {
                let merges = item.range.end == next.range.start
                    && item.tag == next.tag
                    && item.value.merges_with(&next.value);
                if merges {
                    item.range.end = next.range.end;
                }
                merges
            });
        self.refresh(0..self.len());
    }
}
