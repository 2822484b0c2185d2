//! Lets a replay declare all the inputs that no longer change in one step.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::memory::Use;
use crate::runtime::{ReadSet, Request};

/// A graph's uses of memory. They may overlap each other.
pub(super) struct Uses {
    pub all: Vec<Use>,
    split: Mutex<Option<Arc<Split>>>,
}

/// The uses, parted into the settled reads and the rest.
pub(super) struct Split {
    settled: Option<ReadSet>,
    /// By their indices.
    others: Vec<usize>,
}

impl Uses {
    pub(super) fn new(all: Vec<Use>) -> Self {
        let split = Mutex::default();
        Self { all, split }
    }

    /// As it is now. It is made anew only if an input has settled or changed since the last call.
    pub(super) fn split(&self) -> Arc<Split> {
        let is_settled = |index: &usize| self.all[*index].access().is_some_and(|a| a.is_settled());
        let last = self.split.lock().clone();
        if let Some(last) = last
            && last.settled.as_ref().is_none_or(ReadSet::is_settled)
            && !last.others.iter().any(is_settled)
        {
            return last;
        }
        let (settled, others): (Vec<_>, _) = (0..self.all.len()).partition(is_settled);
        let reads = Vec::from_iter(settled.iter().filter_map(|&index| self.all[index].access()));
        let settled = (!reads.is_empty()).then(|| ReadSet::new(reads));
        let split = Arc::new(Split { settled, others });
        let _former = self.split.lock().replace(split.clone());
        split
    }

    /// The operation must keep the graph's plan, which holds the memory of the settled reads.
    pub(super) fn declare<'a>(&'a self, split: &'a Split, request: &mut Request<'a>) {
        split.settled.iter().for_each(|set| request.read_all(set));
        (split.others.iter()).for_each(|&index| self.all[index].declare(request));
    }
}
