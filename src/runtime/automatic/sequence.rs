//! Cuts a stream's operations into runs.
//!
//! A *sequence* goes on for as long as each operation is detached before the next is queued. The cuts
//! depend on the position in it and not on timing, so that a request makes the same runs each time.

/// Longer graphs are hardly faster, and the device would wait longer for each.
pub(in crate::runtime) const LONGEST_RUN: usize = 32;
/// An idle device should start soon, so its first run ends at this position.
const EARLY_CUT: usize = 8;

/// What an operation has to do with its neighbours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::runtime) struct Place {
    /// It may share a run with the one before.
    pub joins_previous: bool,
    /// The next may share a run with it.
    pub is_open: bool,
}

#[derive(Default)]
pub(in crate::runtime) struct Sequence {
    /// Of the newest operation. The first has position 0, and leaves at once.
    position: usize,
    is_open: bool,
}

impl Sequence {
    /// Whether the newest operation waits for company.
    #[inline]
    pub(in crate::runtime) fn is_open(&self) -> bool {
        self.is_open
    }

    /// Makes the next operation the first of a sequence.
    #[inline]
    pub(in crate::runtime) fn restart(&mut self) {
        *self = Self::default();
    }

    /// Adds an operation that is not the first.
    #[inline]
    pub(in crate::runtime) fn add(
        &mut self,
        may_group: bool,
        is_device_busy: impl FnOnce() -> bool,
    ) -> Place {
        self.position = self.position.wrapping_add(1);
        let is_cut = self.position.is_multiple_of(LONGEST_RUN)
            || self.position == EARLY_CUT && !is_device_busy();
        let is_open = may_group && !is_cut;
        Place {
            joins_previous: std::mem::replace(&mut self.is_open, is_open) && may_group,
            is_open,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(is_busy: bool, may_group: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut sequence = Sequence::default();
        let places = Vec::from_iter((1..=76).map(|at| sequence.add(may_group(at), || is_busy)));
        let runs = places.chunk_by(|_, next| next.joins_previous);
        runs.map(<[Place]>::len).collect()
    }

    #[test]
    fn an_idle_device_gets_a_short_run_first() {
        assert_eq!(lengths(false, |_| true), [8, 24, 32, 12]);
        assert_eq!(lengths(true, |_| true), [32, 32, 12]);
    }

    #[test]
    fn an_operation_that_goes_alone_moves_no_other_cut() {
        assert_eq!(lengths(true, |at| at != 10), [9, 1, 22, 32, 12]);
    }
}
