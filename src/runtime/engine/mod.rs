//! What all users of one physical device share: its driver, its threads and its caches.

mod blocking_stream;
mod callers;
mod device;
mod foreign_code;
mod gatherers;
mod stream_supply;
mod submitters;

pub(crate) use blocking_stream::BlockingStream;
pub(crate) use device::Engine;
pub(crate) use foreign_code::renew_exit_handler_once_for;
pub(super) use foreign_code::{CallersOut, renew_exit_handler};
pub(super) use gatherers::Drain;
pub(super) use stream_supply::Grant;
