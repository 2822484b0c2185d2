//! Passes on the failure of an operation whose future is gone without having read it.
//!
//! The future and the failure can come in either order. Whichever is second makes the report.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Release};

use super::{ABANDONED, Completion, ErrorSink, FAILED, REPORTED_ELSEWHERE, Stage};

impl Completion {
    /// Has its failure, if any, go to `sink` unless its future reads it. The failure is final.
    #[cold]
    pub(crate) fn report_if_unread(&self, sink: Arc<dyn ErrorSink>) {
        let mut waiters = self.waiters.lock();
        let Some(failure) = waiters.rare.as_mut().and_then(|rare| rare.failure.as_mut()) else {
            return;
        };
        // A read-modify-write, so that this and `abandon` see each other in one order.
        let state = self.state.fetch_or(0, AcqRel);
        if state & REPORTED_ELSEWHERE != 0 {
            return;
        }
        if state & ABANDONED == 0 {
            failure.sink = Some(sink);
            return;
        }
        let error = failure.error.clone();
        drop(waiters);
        sink.report(error);
    }

    /// Notes that its future is gone unread. Returns whether that has reported a failure.
    #[inline]
    pub(crate) fn abandon(&self) -> bool {
        !self.has_passed(Stage::Done)
            && self.state.fetch_or(ABANDONED, AcqRel) & (FAILED | REPORTED_ELSEWHERE) == FAILED
            && self.report_now()
    }

    /// Notes that something other than its future, such as a scope, reports its failure.
    pub(crate) fn set_reported_elsewhere(&self) {
        self.state.fetch_or(REPORTED_ELSEWHERE, Release);
    }

    #[cold]
    fn report_now(&self) -> bool {
        let mut waiters = self.waiters.lock();
        let failure = waiters.rare.as_mut().and_then(|rare| rare.failure.as_mut());
        let due = failure.and_then(|failure| Some((failure.sink.take()?, failure.error.clone())));
        drop(waiters);
        due.map(|(sink, error)| sink.report(error)).is_some()
    }
}
