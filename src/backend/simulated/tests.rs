//! The simulation must catch what the other tests trust it to catch.

use super::stalls::QUEUE_LIMIT;
use super::*;
use crate::backend::conformance::fill;
use crate::backend::{Direction, Driver, GraphNode, Pattern, Priority, RawCopy, Step};

/// A device with a gated stream and a word of memory, which the library's own thread has made.
fn gated() -> (Arc<Simulation>, RawStream, usize) {
    let simulation = Simulation::new();
    let (stream, word) = (
        simulation.cpu.create_stream(Priority::Normal),
        simulation.cpu.allocate(4),
    );
    let stream = stream.unwrap();
    // SAFETY: the stream is this device's.
    unsafe { simulation.hold(stream, Latch::default()) }.unwrap();
    (simulation, stream, word.unwrap())
}

#[test]
#[should_panic = "a fill would have blocked"]
fn a_full_queue_is_caught() {
    let (simulation, stream, word) = gated();
    for _ in 0..QUEUE_LIMIT {
        // SAFETY: the word is never freed.
        unsafe { simulation.fill(stream, word, Pattern::U32(0), 1) }.unwrap();
    }
}

#[test]
#[should_panic = "creating an event would have blocked"]
fn a_new_event_on_a_busy_device_is_caught() {
    gated().0.create_event().unwrap();
}

#[test]
#[should_panic = "a copy of pageable memory would have blocked"]
fn a_pageable_copy_is_caught() {
    static PAGEABLE: u32 = 0;
    let (simulation, stream, word) = gated();
    let copy = RawCopy {
        direction: Direction::HostToDevice,
        from: (&raw const PAGEABLE).expose_provenance(),
        to: word,
        bytes: 4,
    };
    // SAFETY: neither side is ever freed.
    unsafe { simulation.copy(stream, copy) }.unwrap();
}

#[test]
#[should_panic = "a fill would have blocked"]
fn a_call_beside_a_stalling_one_is_caught() {
    let (simulation, stream, word) = gated();
    // SAFETY: the word is never freed.
    let fill = || unsafe { simulation.fill(stream, word, Pattern::U32(0), 1) };
    simulation.stalls.stall(fill).unwrap();
}

#[test]
#[should_panic = "an allocation would have blocked"]
fn a_slow_call_is_caught() {
    Simulation::new().allocate(4).unwrap();
}

#[test]
fn an_event_that_was_never_recorded_counts_as_finished() {
    let (simulation, stream, _) = gated();
    let event = simulation.cpu.create_event().unwrap();
    simulation.fail_next(Call::RecordEvent);
    // SAFETY: both handles are this device's.
    unsafe {
        assert!(simulation.record_event(event, stream).is_err());
        assert!(simulation.query_event(event).unwrap());
        simulation.record_event(event, stream).unwrap();
        assert!(!simulation.query_event(event).unwrap());
    }
    simulation.fault("the test is over");
}

/// A graph that is launched behind the gate.
fn graph_in_flight() -> (Arc<Simulation>, RawGraph, Step<'static>) {
    let (simulation, stream, word) = gated();
    let step = fill(word, Pattern::U32(0), 1);
    // SAFETY: the word is never freed, and both handles are this device's.
    unsafe {
        let graph = simulation
            .cpu
            .create_graph(&[GraphNode { step, after: &[] }])
            .unwrap();
        simulation.graphs.add(graph);
        simulation.update_graph(graph, 0, step).unwrap();
        simulation.launch_graph(stream, graph).unwrap();
        assert_eq!(
            (simulation.live_graphs(), simulation.graph_launches()),
            (1, 1)
        );
        (simulation, graph, step)
    }
}

#[test]
#[should_panic = "a graph was updated while in flight"]
fn an_update_in_flight_is_caught() {
    let (simulation, graph, step) = graph_in_flight();
    // SAFETY: the simulation refuses before it touches the graph.
    unsafe { simulation.update_graph(graph, 0, step) }.unwrap();
}

#[test]
#[should_panic = "a graph was destroyed while in flight"]
fn a_destruction_in_flight_is_caught() {
    let (simulation, graph, _) = graph_in_flight();
    // SAFETY: the simulation refuses before it touches the graph.
    unsafe { simulation.destroy_graph(graph) };
}
