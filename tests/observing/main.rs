//! Spans, timelines and metrics.

mod automatic;
#[path = "../automatic/host_gate.rs"]
mod host_gate;
mod metrics;
mod recorder;
mod rig;
mod spans;
mod subscribers;
#[path = "../support/mod.rs"]
mod support;
mod timelines;
