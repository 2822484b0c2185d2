//! The encoders, which turn a run of ready operations into driver calls.
//!
//! | Encoder | Run | Calls |
//! |---|---|---|
//! | `direct` | Any one command | One for each of its steps |
//! | `graph` | A launch, a batch, an automatic run or a replay | One launch of a cached graph |
//! | `tasks` | One table of tasks | One launch for each kind in it, as a rule |

mod direct;
mod encoder;
mod graph;
mod tasks;

pub(super) use encoder::{Encoder, Obstacle, Prepared};
pub(super) use graph::{batch_length, links, may_batch, may_group, run_key, weight};
