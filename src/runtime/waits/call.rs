//! What a reservation keeps of the call that it was made for.

use std::fmt;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::runtime::tracker::{Access, Mode, Tracker};

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);

/// A position among the reservations.
pub(crate) fn next_call_number() -> u64 {
    NEXT_NUMBER.fetch_add(1, Relaxed)
}

pub(crate) struct Call {
    pub(super) ranges: Vec<(Arc<Tracker>, Range<usize>, Mode)>,
    /// Its kernel, or else its kind of operation.
    pub name: String,
    pub place_in_source: Option<&'static Location<'static>>,
    pub warn_after: Duration,
    /// The call numbers of the parents whose CPU tasks have made it.
    pub parents: Vec<u64>,
}

impl Call {
    pub(crate) fn new(name: String, accesses: &[Access<'_>], warn_after: Duration) -> Self {
        let keep =
            |access: &Access<'_>| (access.tracker.clone(), access.range.clone(), access.mode);
        Self {
            ranges: accesses.iter().map(keep).collect(),
            name,
            place_in_source: None,
            warn_after,
            parents: Vec::new(),
        }
    }

    pub(crate) fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        self.ranges.iter().map(|(tracker, range, mode)| Access {
            tracker,
            range: range.clone(),
            mode: *mode,
        })
    }

    pub(super) fn without_ranges(&self) -> Self {
        Self {
            place_in_source: self.place_in_source,
            ..Self::new(self.name.clone(), &[], self.warn_after)
        }
    }

    pub(super) fn uses(&self, tracker: &Arc<Tracker>) -> bool {
        (self.ranges.iter()).any(|(own, ..)| Arc::ptr_eq(own, tracker))
    }

    /// Whether it uses an allocation that has reservations.
    pub(super) fn is_contested(&self) -> bool {
        (self.ranges.iter()).any(|(tracker, ..)| tracker.has_reservations())
    }

    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        (self.accesses()).any(|own| other.accesses().any(|its| own.clashes_with(&its)))
    }

    /// A CPU task's work counts as part of its parent, and so comes before outsiders' later calls.
    pub(super) fn belongs_before(&self, other: &Self, others_number: u64) -> bool {
        let is_earlier = |parent: &u64| *parent < others_number && !other.parents.contains(parent);
        self.parents.iter().any(is_earlier)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        (self.place_in_source).map_or(Ok(()), |place| write!(f, " at {place}"))
    }
}
