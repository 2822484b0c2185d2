use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::call::Call;
use super::downstream::Downstream;
use super::graph::WaitGraph;
use super::node::Followups;
use super::reservations::Position;
use crate::completion::Completion;
use crate::runtime::tracker::{Access, Mode, Tracker};

const ROWS: usize = 1000;

/// Reserves `uses` behind a held write of the whole. Returns each one's number.
fn reserve_all(uses: &[(Range<usize>, Mode)]) -> (WaitGraph, Vec<u64>) {
    let (mut graph, tracker) = (WaitGraph::new(|_| {}), &Tracker::new());
    let call = |(range, mode): (Range<usize>, Mode)| {
        let access = Access {
            tracker,
            range,
            mode,
        };
        Arc::new(Call::new(String::new(), &[access], Duration::MAX))
    };
    let (held, whole) = (graph.add_node(None), call((0..ROWS, Mode::Modify)));
    graph.reservations.add(held, whole, Position::default());
    let reserve = |call: Arc<Call>| {
        let operation = Arc::new(Completion::new(None));
        graph.add_joins(&call, &mut Followups::default());
        assert!(graph.reserve_follower(&operation, call, &[], &mut Downstream::of(None)));
        graph[graph.find(&operation).unwrap()].reservation.unwrap()
    };
    let numbers = uses.iter().cloned().map(call).map(reserve).collect();
    (graph, numbers)
}

#[test]
fn row_writes_between_reads_of_the_whole_need_few_edges_each() {
    let pair = |row| [(row..row + 1, Mode::Overwrite), (0..ROWS, Mode::Read)];
    let uses = Vec::from_iter((0..ROWS).flat_map(pair));
    let (graph, _) = reserve_all(&uses);
    let edges: usize = graph.reservations.all.values().map(|r| r.blockers).sum();
    assert!(edges < 24 * uses.len(), "{edges}");
}

#[test]
fn joins_lose_no_conflict_and_add_no_order() {
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let uses = Vec::from_iter((0..300).map(|_| {
            let row = rng.usize(..150);
            match rng.u64(..200) {
                odd if odd < seed % 2 => (row..row + 9, Mode::Read),
                odd if odd < seed % 3 => (0..140, Mode::Overwrite),
                ..90 => (0..140, Mode::Read),
                90..110 => (row..row + 2, Mode::Update),
                _ => (row..row + 1, Mode::Modify),
            }
        }));
        let (graph, numbers) = reserve_all(&uses);

        // Every edge leads to a higher number.
        let mut found = HashMap::<u64, BTreeSet<usize>>::new();
        for number in BTreeSet::from_iter(graph.reservations.all.keys().copied()) {
            let mut passed_on = found.get(&number).cloned().unwrap_or_default();
            passed_on.extend(numbers.binary_search(&number));
            for &follower in &graph.reservations.all[&number].followers {
                found.entry(follower).or_default().extend(&passed_on);
            }
        }
        let mut expected = Vec::<BTreeSet<usize>>::new();
        for (index, (range, mode)) in uses.iter().enumerate() {
            let mut ancestors = BTreeSet::new();
            for (earlier, (old, old_mode)) in uses[..index].iter().enumerate().rev() {
                let overlaps = old.start < range.end && range.start < old.end;
                if overlaps && !mode.may_share_with(*old_mode) && ancestors.insert(earlier) {
                    ancestors.extend(&expected[earlier]);
                }
            }
            assert_eq!(found[&numbers[index]], ancestors, "seed {seed}");
            expected.push(ancestors);
        }
    }
}
