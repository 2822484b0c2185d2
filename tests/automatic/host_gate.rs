//! Holds a stream up on the host, so that where its runs are cut does not depend on timing.
//!
//! The stream waits for an event of another device. Its own device stays idle, and so may build
//! graphs. Behind the gate, up to 16 operations make one run, if all but the last are detached.

#![allow(dead_code, reason = "each suite uses a part")]

use async_hip::testing::{Gate, SimulatedDevice};
use async_hip::{Device, Event, Stream};

/// A stream's first runs are cut short, but not after this many detached operations.
const PAST_EARLY_CUTS: usize = 16;

pub struct HostGates(SimulatedDevice);

/// Dropping it opens it.
#[must_use]
pub struct HostGate {
    pub opened: Event,
    _gate: Gate,
}

impl HostGates {
    pub async fn new() -> Self {
        Self(SimulatedDevice::open(Device::builder()).await.unwrap())
    }

    /// A gate that holds no stream yet.
    pub fn shut(&self) -> HostGate {
        let stream = self.0.stream();
        HostGate {
            _gate: self.0.gate(&stream).unwrap(),
            opened: stream.record_event().unwrap(),
        }
    }

    pub fn hold(&self, stream: &Stream) -> HostGate {
        let gate = self.shut();
        gate.hold(stream);
        gate
    }

    /// Lets `stream` go on only when `queue` has returned.
    pub fn at_once<T>(&self, stream: &Stream, queue: impl FnOnce() -> T) -> T {
        let _gate = self.hold(stream);
        queue()
    }
}

impl HostGate {
    pub fn hold(&self, stream: &Stream) {
        (0..=PAST_EARLY_CUTS).for_each(|_| self.end_run(stream));
    }

    /// Queues one wait for the gate, which joins no run. A stream is also cut after every 32
    /// operations, so runs of three, each with a wait behind it, stay whole.
    pub fn end_run(&self, stream: &Stream) {
        stream.wait_for(&self.opened).detach().unwrap();
    }

    pub fn open(self) {}
}
