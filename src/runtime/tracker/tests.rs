use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::interval_map::{Entry, Value};
use super::*;
use crate::completion::Stage;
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

impl Value for u32 {}

#[test]
fn the_map_and_its_snapshots_match_a_list() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (mut map, mut model) = (IntervalMap::<u32>::default(), Vec::<Entry<u32>>::new());
        let mut snapshots = Vec::new();
        for value in 0..100 {
            let range = random_range(&mut rng, 60);
            if rng.u8(..6) > 0 {
                let tag = u64::from(value) << 32;
                map.insert(Entry {
                    range: range.clone(),
                    tag,
                    value,
                });
                model.push(Entry { range, tag, value });
            } else {
                map.clear(&range);
                let sides = |old: &Entry<u32>| {
                    let Range { start, end } = old.range;
                    let sides = [start..end.min(range.start), start.max(range.end)..end];
                    sides.map(|range| Entry { range, ..*old })
                };
                model =
                    Vec::from_iter(model.iter().flat_map(sides).filter(|e| !e.range.is_empty()));
            }
            if value % 20 == 19 {
                snapshots.push((map.clone(), model.clone()));
            }
        }
        for (map, model) in snapshots {
            assert_eq!(map.len(), model.len(), "seed {seed}");
            let range = random_range(&mut rng, 60);
            let brief = |entry: &Entry<u32>| (entry.range.start, entry.range.end, entry.value);
            let overlaps = |e: &&Entry<u32>| e.range.start < range.end && range.start < e.range.end;
            let mut found = BTreeSet::new();
            map.for_each(&range, 1, |entry| _ = found.insert(brief(entry)));
            let expected = BTreeSet::from_iter(model.iter().filter(overlaps).map(brief));
            assert_eq!(found, expected, "seed {seed}");
        }
    }
}

#[test]
fn a_search_by_tag_finds_its_entries_without_looking_at_the_others() {
    for seed in 0..50 {
        let (mut rng, mut map) = (Rng::with_seed(seed), IntervalMap::<u32>::default());
        let mut model = std::collections::BTreeMap::new();
        for value in 0..3000 {
            let range = [0..8, 0..4, 6..9][rng.usize(..3)].clone();
            let tag = rng.u64(..2000);
            model.insert((range.start, range.end, tag), value);
            map.insert(Entry { range, tag, value });
        }
        for _ in 0..20 {
            let (first, mut found) = (rng.u64(..2000), Vec::new());
            let tags = first..=first + rng.u64(..4);
            let search = map.search(&(4..7), tags.clone(), 1, MOST_SEARCHED, |entry| {
                found.push(entry.value);
                ControlFlow::Continue(())
            });
            let expected =
                (model.iter()).filter(|((_, end, tag), _)| *end > 4 && tags.contains(tag));
            assert!(search.is_continue(), "seed {seed}");
            assert_eq!(
                found,
                Vec::from_iter(expected.map(|(_, &value)| value)),
                "seed {seed}"
            );
        }
    }
}

/// Operations have no lane here, and so count as being on one, where they finish in order.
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

            // What it follows, however indirectly, or what stands for that on the lane.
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
            // On a real lane, an update carries on the poison of the one that it replaces.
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
    while tracker.state.lock().awaits_sweeper {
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
        assert!(tracker.state.lock().uses.len() <= sweep::FIRST_SWEEP_AT);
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
    assert!(tracker.state.lock().uses.len() <= sweep::FIRST_SWEEP_AT);
    apply(&tracker, 100..101, Mode::Overwrite).0.finish(Ok(()));
    let is_poisoned = |range| apply(&tracker, range, Mode::Read).1.is_poisoned();
    assert!(!is_poisoned(0..10) && !is_poisoned(100..101));
    assert!(is_poisoned(10..11) && is_poisoned(99..100) && is_poisoned(101..102));
}
