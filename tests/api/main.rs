//! The public API, on whichever backend is named.

#[macro_use]
mod assertions;
mod rig;
mod routes;
#[path = "../support/mod.rs"]
mod support;
use support::child;

mod allocation;
mod arguments;
mod auto_traits;
mod bad_modules;
mod constructors;
mod copies;
mod devices;
mod driver_failures;
mod empty;
mod enqueue;
mod environment;
mod events;
mod fills;
mod freeing;
mod globals;
mod host_copies;
mod late_memory;
mod memory_cycles;
mod modules;
mod optional;
mod order;
mod poison;
mod ranges;
mod scratch;
mod shapes;
mod signatures;
mod unread_errors;
mod uploads;
mod variables;
mod views;
mod write_only;
