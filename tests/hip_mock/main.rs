//! The public API on the HIP backend, against `tests/mock_hip` and AMD's real compiler.
//! `.ci/check-vendors` runs these tests, each in a process of its own.

#[macro_use]
#[path = "../api/assertions.rs"]
mod assertions;
#[path = "../automatic/host_gate.rs"]
mod host_gate;
mod mock;
#[path = "../support/mod.rs"]
mod support;
use support::child;

mod automatic;
mod blocking;
mod completion;
mod faults;
mod frees;
mod graphs;
mod interop;
mod kernels;
mod loading;
mod memory;
mod search_service;
mod variables;
