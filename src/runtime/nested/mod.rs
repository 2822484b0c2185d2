//! Work that a parent's CPU tasks queue, and that counts as part of the parent.
//!
//! A parent holds its buffers until its CPU tasks have ended, so their own work on those buffers
//! cannot come after it. That work is ordered in trackers of its own instead. This is sound because
//! the parent keeps everybody else off those bytes, does not use them while its nested work is
//! open, and goes on only when each member has finished or can no longer begin.

mod allocations;
mod cycles;
mod trackers;
mod work;

pub(crate) use self::work::{EnterGuard, NestedWork};
