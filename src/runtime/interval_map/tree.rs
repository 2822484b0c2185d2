//! A B-tree whose nodes are shared between clones, and copied when they change.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::entry::{Entry, Key, Progress, Value};
use super::sorted::{Item, Sorted};

// Small nodes give the tests deep trees from few entries.
pub(super) const LEAF_CAPACITY: usize = if cfg!(test) { 8 } else { 64 };
const BRANCH_CAPACITY: usize = if cfg!(test) { 4 } else { 16 };
/// More entries than this go to [`Value::drop_many`].
const MOST_DROPPED_IN_PLACE: usize = 512;

/// A node and a summary of all below it. Every leaf is at the same depth. An empty tree is removed
/// by its parent.
#[derive(Clone)]
pub(super) struct Tree<T> {
    first_key: Key,
    end: usize,
    len: usize,
    node: Arc<Node<T>>,
}

struct Node<T> {
    /// No entry below has made less progress. Searches raise it, for the benefit of every clone.
    least_progress: AtomicU8,
    items: Items<T>,
}

#[derive(Clone)]
pub(super) enum Items<T> {
    Leaf(Sorted<Entry<T>>),
    Branch(Sorted<Tree<T>>),
}

impl<T> Item for Tree<T> {
    #[inline]
    fn first_key(&self) -> Key {
        self.first_key
    }

    #[inline]
    fn end(&self) -> usize {
        self.end
    }
}

impl<T> Node<T> {
    fn new(items: Items<T>) -> Self {
        Self {
            least_progress: AtomicU8::new(Progress::Pending as u8),
            items,
        }
    }
}

impl<T: Clone> Clone for Node<T> {
    fn clone(&self) -> Self {
        Self::new(self.items.clone())
    }
}

impl<T> Items<T> {
    /// How many there are, and how many there may be.
    fn fill(&self) -> (usize, usize) {
        match self {
            Self::Leaf(entries) => (entries.len(), LEAF_CAPACITY),
            Self::Branch(children) => (children.len(), BRANCH_CAPACITY),
        }
    }

    /// The first key, the greatest end and the number of entries.
    fn summary(&self) -> (Key, usize, usize) {
        fn bounds(items: &Sorted<impl Item>, len: usize) -> (Key, usize, usize) {
            let first_key = items.get(0).map(Item::first_key);
            (first_key.unwrap_or_default(), items.max_end(), len)
        }
        match self {
            Self::Leaf(entries) => bounds(entries, entries.len()),
            Self::Branch(children) => bounds(children, children.iter().map(|c| c.len).sum()),
        }
    }

    fn split_if_overfull(&mut self) -> Option<Self> {
        let (len, capacity) = self.fill();
        (len > capacity).then(|| match self {
            Self::Leaf(entries) => Self::Leaf(entries.split_off(len / 2)),
            Self::Branch(children) => Self::Branch(children.split_off(len / 2)),
        })
    }
}

impl<T: Value> Tree<T> {
    pub(super) fn new(items: Items<T>) -> Self {
        let (first_key, end, len) = items.summary();
        Self {
            first_key,
            end,
            len,
            node: Arc::new(Node::new(items)),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn items(&self) -> &Items<T> {
        &self.node.items
    }

    /// Whether some entry may overlap `range`.
    #[inline]
    pub(super) fn spans(&self, range: &Range<usize>) -> bool {
        range.start < self.end && self.first_key.0 < range.end
    }

    pub(super) fn last_key(&self) -> Key {
        match self.items() {
            Items::Leaf(entries) => entries[entries.len() - 1].key(),
            Items::Branch(children) => children[children.len() - 1].last_key(),
        }
    }

    pub(super) fn least_progress(&self) -> Progress {
        let all = [Progress::Pending, Progress::Failed, Progress::Succeeded];
        all[usize::from(self.node.least_progress.load(Acquire))]
    }

    /// Racing searches may lower it again, to a value that is still true.
    pub(super) fn set_least_progress(&self, progress: Progress) {
        self.node.least_progress.store(progress as u8, Release);
    }

    fn items_mut(&mut self) -> &mut Items<T> {
        let node = Arc::make_mut(&mut self.node);
        *node.least_progress.get_mut() = Progress::Pending as u8;
        &mut node.items
    }

    pub(super) fn change<R>(&mut self, change: impl FnOnce(&mut Items<T>) -> R) -> R {
        let result = change(self.items_mut());
        (self.first_key, self.end, self.len) = self.items().summary();
        result
    }

    /// Adds `entry`, as [`Sorted::add`] does.
    pub(super) fn add(&mut self, entry: Entry<T>, may_replace: bool) {
        self.grow(entry.key(), |leaf| {
            leaf.change(|items| {
                if let Items::Leaf(entries) = items {
                    entries.add(entry, may_replace);
                }
                items.split_if_overfull().map(Self::new)
            })
        });
    }

    /// Adds a leaf that belongs after all that is here.
    pub(super) fn append(&mut self, leaf: Self) {
        self.grow(leaf.first_key, |_| Some(leaf));
    }

    /// Calls `at_leaf` on the leaf for `key`. That may return a new leaf, which goes after it.
    fn grow(&mut self, key: Key, at_leaf: impl FnOnce(&mut Self) -> Option<Self>) {
        if let Some(sibling) = self.grow_below(key, at_leaf) {
            let mut children = Sorted::with_capacity(BRANCH_CAPACITY);
            children.insert(0, self.clone());
            children.insert(1, sibling);
            *self = Self::new(Items::Branch(children));
        }
    }

    fn grow_below(
        &mut self,
        key: Key,
        at_leaf: impl FnOnce(&mut Self) -> Option<Self>,
    ) -> Option<Self> {
        if let Items::Leaf(_) = self.items() {
            return at_leaf(self);
        }
        self.change(|items| {
            if let Items::Branch(children) = items {
                let index = children.count_up_to(key).saturating_sub(1);
                if let Some(new) = children.change(index, |child| child.grow_below(key, at_leaf)) {
                    children.insert(index + 1, new);
                }
            }
            items.split_if_overfull().map(Self::new)
        })
    }

    /// Prunes the leaf for `key`. Nodes that have become small join the ones before them.
    pub(super) fn prune_leaf(&mut self, key: Key, forget_at: Progress) {
        self.change(|items| match items {
            Items::Leaf(entries) => entries.prune(forget_at),
            Items::Branch(children) => {
                let index = children.count_up_to(key).saturating_sub(1);
                // A snapshot may share it, and a copy would be wasted.
                if children[index].least_progress() >= forget_at {
                    return children.remove(index).discard();
                }
                children.change(index, |child| child.prune_leaf(key, forget_at));
                let (len, capacity) = children[index].items().fill();
                if len == 0 {
                    children.remove(index);
                } else if index > 0 && len + children[index - 1].items().fill().0 <= capacity / 2 {
                    let later = children.remove(index);
                    children.change(index - 1, |earlier| earlier.join(later, forget_at));
                }
            }
        });
    }

    fn join(&mut self, later: Self, forget_at: Progress) {
        self.change(|own| match (own, Arc::unwrap_or_clone(later.node).items) {
            (Items::Leaf(own), Items::Leaf(later)) => {
                own.append(later);
                own.prune(forget_at);
            }
            (Items::Branch(own), Items::Branch(later)) => own.append(later),
            _ => unreachable!("siblings have one height"),
        });
    }

    /// The same entries without needless levels at the top, if there are any entries.
    pub(super) fn into_root(mut self) -> Option<Self> {
        while let Items::Branch(children) = self.items()
            && children.len() == 1
        {
            self = children[0].clone();
        }
        (self.len > 0).then_some(self)
    }

    /// The value under `key`, to be replaced.
    pub(super) fn value_mut(&mut self, key: Key) -> Option<&mut T> {
        match self.items_mut() {
            Items::Leaf(entries) => {
                let entry = entries.last_up_to_mut(key)?;
                (entry.key() == key).then_some(&mut entry.value)
            }
            Items::Branch(children) => children.last_up_to_mut(key)?.value_mut(key),
        }
    }

    pub(super) fn for_each_leaf<'a>(
        &'a self,
        visit: &mut impl FnMut(&'a Self, &'a Sorted<Entry<T>>),
    ) {
        match self.items() {
            Items::Leaf(entries) => visit(self, entries),
            Items::Branch(children) => children.iter().for_each(|c| c.for_each_leaf(visit)),
        }
    }

    pub(super) fn discard(self) {
        if self.len > MOST_DROPPED_IN_PLACE && Arc::strong_count(&self.node) == 1 {
            T::drop_many(self);
        }
    }
}
