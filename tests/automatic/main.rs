//! Automatic graphs, on whichever backend is named: runs of detached operations that keep coming
//! leave as one graph, and nothing else about them changes.
//!
//! Whether an execution counts as short depends on the machine's load. So a test repeats its
//! request, and checks every result, until the metrics show that it has gone as a graph.
//!
//! Tests with many streams run in a child. They would leave the process's pool of driver streams in
//! an order in which a later test's gate shares a hardware queue with its other streams.
//!
//! On the CPU each test has a simulated device, which fails it if a call blocks its thread. The
//! test under `planted_faults` faults the device on purpose: skip it under a sanitizer.

#[macro_use]
#[path = "../api/assertions.rs"]
mod assertions;
#[path = "../support/mod.rs"]
mod support;

mod host_gate;
mod latch;
mod rig;
mod words;

mod bounds;
mod ending;
mod failures;
mod launches;
mod learning;
mod planted_faults;
mod promptness;
mod requests;
mod stalls;
mod transfers;
