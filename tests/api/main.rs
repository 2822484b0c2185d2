//! The public API, on whichever backend is named.

#[macro_use]
mod assertions;
mod rig;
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
mod modules;
mod order;
mod poison;
mod ranges;
mod shapes;
mod signatures;
mod unread_errors;
mod uploads;
mod variables;
