//! The thread that breaks cycles, and warns of waits that may be a deadlock which it cannot see.
//!
//! Looking now and then keeps the search off every await.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::call::Call;
use super::graph::WaitGraph;
use super::node::Followups;
use crate::sys::{self, Workers};

const SHORTEST_ROUND: Duration = Duration::from_millis(20);
/// However large the graph is, the lock is held for no more than one part in this many.
const IDLE_PARTS: u32 = 40;
const LONGEST_ROUND: Duration = Duration::from_secs(10);

static WATCHDOG: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-watchdog", 1));

/// Watches until there is nothing left to watch.
pub(super) fn start(graph: &'static Mutex<WaitGraph>) {
    /// Lets the next change try again, if no thread can be had or a subscriber panics.
    struct Reset(Option<&'static Mutex<WaitGraph>>);
    impl Drop for Reset {
        fn drop(&mut self) {
            if let Some(graph) = self.0.filter(|_| !sys::is_forked()) {
                graph.lock().is_watched = false;
            }
        }
    }
    let reset = Reset(Some(graph));
    WATCHDOG.run(move || {
        let (mut reset, mut round) = (reset, Some(SHORTEST_ROUND));
        while let Some(pause) = round {
            std::thread::sleep(pause);
            round = look(graph);
        }
        reset.0 = None;
    });
}

/// Returns the time until the next look, if there is to be one.
fn look(graph: &Mutex<WaitGraph>) -> Option<Duration> {
    let mut graph = graph.lock();
    if !graph.needs_watching() {
        graph.is_watched = false;
        return None;
    }
    let began = Instant::now();
    graph.round += 1;
    let mut followups = Followups::default();
    if !graph.latched_from_within.is_empty() && graph.has_call_that_only_follows() {
        graph.latch_scopes(&mut followups);
    }
    graph.break_cycles(&mut followups);
    let long_waits = graph.find_long_waits(began);
    drop(graph);
    let took = began.elapsed();

    sys::run_unnested(followups.callbacks);
    for (follower, held) in long_waits {
        tracing::warn!(
            call = %follower,
            follows = %held,
            "a call has waited long for an earlier one on the same memory, which waits for the host. \
             If that code waits for this call, through a channel or a lock, it is a deadlock: put \
             the earlier call behind a latch"
        );
    }
    Some((took * IDLE_PARTS).clamp(SHORTEST_ROUND, LONGEST_ROUND))
}

impl WaitGraph {
    fn has_call_that_only_follows(&self) -> bool {
        let mut all = self.reservations.all.values();
        all.any(|each| each.blockers > 0 && self[each.node].is_past_stated_edges)
    }

    /// Calls that have long had nothing to wait for but the order, each with a child that it
    /// follows and that waits for the host. A child is named once.
    fn find_long_waits(&mut self, now: Instant) -> Vec<(Arc<Call>, Arc<Call>)> {
        let all = &self.reservations.all;
        let mut found = Vec::new();
        for (&number, held) in all {
            if held.is_warned_of || self[held.node].is_past_stated_edges {
                continue;
            }
            let mut followers = held
                .followers
                .iter()
                .filter_map(|follower| all.get(follower));
            let overdue = followers.find(|follower| {
                self[follower.node].is_past_stated_edges
                    && now.saturating_duration_since(follower.since) >= follower.call.warn_after
            });
            found.extend(overdue.map(|follower| (number, follower.call.clone())));
        }
        let name_both = |(number, follower)| {
            let held = self.reservations.all.get_mut(&number)?;
            held.is_warned_of = true;
            Some((follower, held.call.clone()))
        };
        found.into_iter().filter_map(name_both).collect()
    }
}
