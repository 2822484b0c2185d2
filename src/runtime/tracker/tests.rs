use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::*;
use crate::completion::{Completion, Stage};
use crate::error::Error;

const MODES: [Mode; 4] = [Mode::Read, Mode::Modify, Mode::Overwrite, Mode::Update];

#[derive(Default)]
struct Listing {
    listed: Vec<(Arc<Completion>, Need)>,
    snapshots: Vec<Predecessors>,
}

impl Found for &mut Listing {
    fn conflict(&mut self, earlier: &Arc<Completion>, need: Need) {
        self.listed.push((earlier.clone(), need));
    }

    fn many(&mut self, earlier: Predecessors) {
        self.snapshots.push(earlier);
    }
}

impl Listing {
    fn all(&self) -> Vec<(Arc<Completion>, Need)> {
        let mut all = self.listed.clone();
        for snapshot in &self.snapshots {
            snapshot.for_each(|earlier| all.push((earlier.clone(), snapshot.need())));
        }
        all
    }

    fn is_poisoned(&self) -> bool {
        (self.all().iter()).any(|(earlier, need)| need.verdict(earlier).is_err())
    }
}

fn apply(tracker: &Arc<Tracker>, range: Range<usize>, mode: Mode) -> (Arc<Completion>, Listing) {
    let (operation, mut listing) = (Arc::new(Completion::new(None)), Listing::default());
    let access = Access {
        tracker,
        range,
        mode,
    };
    link(&[access], &operation, &mut listing, drop);
    (operation, listing)
}

fn await_len(tracker: &Tracker, most: usize) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while tracker.state.lock().uses.len() > most {
        assert!(Instant::now() < deadline, "the entries were not forgotten");
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn random_range(rng: &mut Rng, len: usize) -> Range<usize> {
    let start = rng.usize(..len);
    let most = if rng.u8(..8) == 0 { len } else { 3 };
    start..(start + rng.usize(1..=most)).min(len)
}

/// Operations have no stream here, and so count as being on one, where they finish in order.
#[test]
fn random_uses_get_the_order_and_the_poison_of_a_model_of_each_byte() {
    const LEN: usize = 120;
    for seed in 0..60 {
        let (mut rng, tracker) = (Rng::with_seed(seed), Tracker::new());
        let mut history = Vec::<(Range<usize>, Mode, Arc<Completion>, BTreeSet<usize>)>::new();
        let (mut is_poison, mut finished) = ([false; LEN], 0);
        for _ in 0..300 {
            let (range, mode) = (random_range(&mut rng, LEN), MODES[rng.usize(..4)]);
            let (operation, listing) = apply(&tracker, range.clone(), mode);

            // What it follows, however indirectly, or what stands for that on the stream.
            let mut follows = BTreeSet::new();
            for (earlier, _) in listing.all() {
                let index = history.iter().position(|old| Arc::ptr_eq(&old.2, &earlier));
                follows.extend(history[index.unwrap()].3.iter().copied().chain(index));
            }
            let conflicts = |(old, old_mode, ..): &(Range<usize>, Mode, _, _)| {
                old.start < range.end && range.start < old.end && !mode.may_share_with(*old_mode)
            };
            for (index, old) in history.iter().enumerate().skip(finished) {
                let is_replaced = old.1.may_share_with(old.1) && follows.last() > Some(&index);
                assert!(
                    !conflicts(old) || follows.contains(&index) || is_replaced,
                    "seed {seed}"
                );
            }
            for (earlier, _) in listing
                .all()
                .iter()
                .filter(|(o, _)| !o.has_reached(Stage::Done))
            {
                let old = history.iter().find(|old| Arc::ptr_eq(&old.2, earlier));
                assert!(conflicts(old.unwrap()), "seed {seed}");
            }

            if matches!(mode, Mode::Read | Mode::Modify) {
                let expected = is_poison[range.clone()].contains(&true);
                assert_eq!(listing.is_poisoned(), expected, "seed {seed}");
            }
            // On a real stream, an update carries on the poison of the one that it replaces.
            let is_tainted = mode != Mode::Overwrite && is_poison[range.clone()].contains(&true);
            let fails = is_tainted || rng.u8(..12) == 0;
            if fails {
                operation.fail(Error::Cancelled);
            }
            if mode != Mode::Read {
                is_poison[range.clone()].fill(fails);
            }
            history.push((range, mode, operation, follows));
            if rng.u8(..100) == 0 {
                let up_to = rng.usize(finished..=history.len());
                history[finished..up_to]
                    .iter()
                    .for_each(|old| old.2.finish(Ok(())));
                finished = up_to;
            }
        }
    }
}

#[test]
fn a_use_of_the_whole_lists_none_of_many_rows_and_finds_their_poison() {
    let tracker = Tracker::new();
    let rows = Vec::from_iter((0..5000).map(|row| apply(&tracker, row..row + 1, Mode::Modify).0));
    let (_, whole) = apply(&tracker, 0..5000, Mode::Read);
    assert_eq!((whole.listed.len(), whole.snapshots.len()), (0, 1));
    assert!(whole.snapshots[0].reduce().is_err());

    // A later write does not reach the snapshot.
    apply(&tracker, 0..5000, Mode::Overwrite);
    rows[1234].fail(Error::Cancelled);
    rows.iter().for_each(|row| row.finish(Ok(())));
    let few = whole.snapshots[0].reduce().ok().unwrap();
    assert!(few.len() == 1 && Arc::ptr_eq(&few[0], &rows[1234]));
}

#[test]
fn finished_rows_are_forgotten_with_no_further_call() {
    let tracker = Tracker::new();
    let rows = Vec::from_iter((0..5000).map(|row| apply(&tracker, row..row + 1, Mode::Modify).0));
    while tracker.state.lock().is_pruner_called {
        std::thread::yield_now();
    }
    rows.iter().for_each(|row| row.finish(Ok(())));
    await_len(&tracker, 100);
}

#[test]
fn finished_reads_are_forgotten_beside_a_pending_read_of_the_whole() {
    let tracker = Tracker::new();
    let (whole, _) = apply(&tracker, 0..5000, Mode::Read);
    for row in 0..5000 {
        apply(&tracker, row..row + 1, Mode::Read).0.finish(Ok(()));
        assert!(tracker.state.lock().uses.len() <= 32);
    }
    let (_, write) = apply(&tracker, 7..8, Mode::Overwrite);
    assert!(write.listed.len() == 1 && Arc::ptr_eq(&write.listed[0].0, &whole));
}

#[test]
fn neighbours_with_the_same_poison_merge() {
    let tracker = Tracker::new();
    for row in 10..5000 {
        let (fill, _) = apply(&tracker, row..row + 1, Mode::Overwrite);
        fill.finish(Err(Error::Cancelled));
    }
    assert!(tracker.state.lock().uses.len() <= 32);
    apply(&tracker, 100..101, Mode::Overwrite).0.finish(Ok(()));
    let is_poisoned = |range| apply(&tracker, range, Mode::Read).1.is_poisoned();
    assert!(!is_poisoned(0..10) && !is_poisoned(100..101));
    assert!(is_poisoned(10..11) && is_poisoned(99..100) && is_poisoned(101..102));
}

/// How many finished reads it takes until `tracker` is settled, if `most` are enough.
fn reads_to_settle(tracker: &Arc<Tracker>, most: usize) -> Option<usize> {
    (1..=most).find(|_| {
        apply(tracker, 0..1, Mode::Read).0.finish(Ok(()));
        tracker.settled.is_set()
    })
}

#[test]
fn memory_settles_only_without_unfinished_writes_poison_and_reservations() {
    for mode in [Mode::Modify, Mode::Overwrite, Mode::Update] {
        let tracker = Tracker::new();
        let (change, _) = apply(&tracker, 5..6, mode);
        assert_eq!(reads_to_settle(&tracker, 100), None);
        change.finish(Err(Error::Cancelled));
        assert_eq!(reads_to_settle(&tracker, 100), None);
        apply(&tracker, 5..6, Mode::Overwrite).0.finish(Ok(()));
        assert_eq!(reads_to_settle(&tracker, 100), Some(32));

        tracker.add_reservation(Mode::Read);
        assert!(tracker.settled.is_set());
        tracker.add_reservation(mode);
        assert_eq!(reads_to_settle(&tracker, 1000), None);
    }
}

#[test]
fn memory_that_is_written_now_and_then_takes_longer_and_longer_to_settle() {
    let tracker = Tracker::new();
    let reads = [(); 6].map(|()| {
        apply(&tracker, 0..1, Mode::Modify).0.finish(Ok(()));
        reads_to_settle(&tracker, 10_000).unwrap()
    });
    assert_eq!(reads, [32, 128, 512, 2048, 8192, 8192]);
}

#[test]
fn a_table_that_was_written_row_by_row_settles() {
    let tracker = Tracker::new();
    let rows = Vec::from_iter((0..200).map(|row| apply(&tracker, row..row + 1, Mode::Modify).0));
    rows.iter().for_each(|row| row.finish(Ok(())));
    assert!(reads_to_settle(&tracker, 200).is_some());
}

#[test]
fn a_read_that_was_declared_as_settled_follows_a_write_that_overtakes_it() {
    for is_in_set in [false, true] {
        let tracker = Tracker::new();
        reads_to_settle(&tracker, 100).unwrap();
        let read = Access {
            tracker: &tracker,
            range: 0..1,
            mode: Mode::Read,
        };
        let set = ReadSet::new(vec![read.clone()]);
        let mut request = crate::runtime::Request::default();
        if is_in_set {
            assert!(set.is_settled());
            request.read_all(&set);
        } else {
            assert!(request.implicit(read));
        }
        let (write, _) = apply(&tracker, 0..1, Mode::Overwrite);
        let (reader, mut listing) = (Arc::new(Completion::new(None)), Listing::default());
        request.link(&reader, &mut listing, &mut Vec::new());
        assert!(listing.listed.len() == 1 && Arc::ptr_eq(&listing.listed[0].0, &write));
    }
}

#[test]
fn a_recycled_tracker_remembers_nothing() {
    let used = Tracker::new();
    used.mark_unwritten(0..8);
    let earlier = [Mode::Read, Mode::Update].map(|mode| apply(&used, 0..8, mode).0);
    let id = used.id();
    used.close();
    assert!(earlier.iter().all(|it| Arc::strong_count(it) == 1));

    let recycled = Tracker::new();
    assert_eq!(recycled.id(), id);
    assert!(apply(&recycled, 0..8, Mode::Modify).1.all().is_empty());
}
