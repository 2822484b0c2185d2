//! What a map holds.

use std::ops::Range;

/// The start, the end and the tag of an entry. Entries are sorted by it.
pub(crate) type Key = (usize, usize, u64);

/// How far the work behind a value has come. It never goes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Pending,
    Failed,
    Succeeded,
}

pub(crate) trait Value: Clone + Send + Sync + 'static {
    fn progress(&self) -> Progress {
        Progress::Pending
    }

    /// Whether this can stand for `next` too, whose range starts where its own ends.
    fn merges_with(&self, _next: &Self) -> bool {
        false
    }

    /// Drops a great many values, which may be too slow for the calling thread.
    fn drop_many(values: impl Send + 'static) {
        drop(values);
    }
}

/// Makes a map a set of bytes.
impl Value for () {
    fn merges_with(&self, (): &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<T> {
    /// Never empty.
    pub range: Range<usize>,
    /// Tells entries of one range apart.
    pub tag: u64,
    pub value: T,
}

impl<T> Entry<T> {
    #[inline]
    pub(crate) fn untagged(range: Range<usize>, value: T) -> Self {
        Self {
            range,
            tag: 0,
            value,
        }
    }

    #[inline]
    pub(crate) fn key(&self) -> Key {
        (self.range.start, self.range.end, self.tag)
    }
}
