//! A stream's submissions, from their commit until they are retired.

mod fifo;
mod queue;
mod retire;
mod submission;

pub(super) use queue::{Feeder, InFlightQueue};
pub(super) use submission::{Fence, Submission};
