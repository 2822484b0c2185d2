//! Fused tasks, on whichever backend is named.

#[macro_use]
#[path = "../api/assertions.rs"]
#[allow(dead_code, reason = "only a part is used")]
mod assertions;
mod rig;
#[path = "../support/mod.rs"]
mod support;

mod arguments;
mod conflicts;
mod errors;
mod failures;
mod fusing;
mod in_order;
mod lifetimes;
mod limits;
mod portions;
mod random;
mod same_memory;
mod scopes;
mod stale_modules;
mod threads;
