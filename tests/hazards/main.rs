//! What must never go wrong: nothing blocks, corrupts or hangs, on whichever backend is named.
//!
//! A test's thread is its executor's only one. So a call that waited for a shut gate would keep the
//! test from opening it, and the gate's own time-out would fail the test.
//!
//! A GPU has few hardware queues, and a gate holds up every stream that shares its own. Driver
//! streams are pooled for the whole process, so a test that needs many runs in a child.
//!
//! Tests with `nvidia` in their names run with `--include-ignored`. Those under `planted_faults`
//! fault the device on purpose: skip them under a sanitizer.

#[path = "../support/mod.rs"]
mod support;
use support::child;

mod cuda;
mod rig;

mod admission;
mod backlog;
mod blocked_driver;
mod cancel;
mod capture;
mod exit;
mod fairness;
mod fast_paths;
mod fork;
mod full_queue;
mod health;
mod held_memory;
mod host_copies;
mod leases;
mod leftovers;
mod lost_device;
mod many_slices;
mod memory_pressure;
mod mixed_load;
mod nested_executors;
mod one_core;
mod planted_faults;
mod polling;
mod pools;
mod promptness;
mod repeats;
mod repeats_on_nvidia;
mod shutdown;
mod simulation;
mod slow_calls;
mod streams;
mod threads;
mod wakers;
mod withdrawal;
