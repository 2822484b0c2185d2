//! Threads, shared libraries and the life of the process. Nothing here knows about devices.

#[cfg(test)]
pub(crate) mod child_test;
mod disposal;
pub(crate) mod library;
mod lifecycle;
mod pages;
mod pruning;
mod recycler;
mod staging_copy;
pub(crate) mod sync;
mod thread;
mod unnested;
mod user;
mod workers;

pub(crate) use disposal::drop_elsewhere;
pub(crate) use lifecycle::{
    DriverCall, check_not_forked, is_forked, stoppable, watch_exit_and_fork, watch_main_thread,
};
pub(crate) use pages::{map_pages, unmap_pages};
pub(crate) use pruning::push_pruned;
pub(crate) use recycler::{Depot, Recycler, recycler};
pub(crate) use staging_copy::copy_for_device;
pub(crate) use thread::{cores, host_memory, may_block, sharpen_timers, spawn};
pub(crate) use unnested::{Callback, run_unnested};
pub(crate) use user::effective_user;
pub(crate) use workers::{Headroom, Workers};
