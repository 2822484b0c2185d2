//! Holds the map against a list of values for each byte.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::Progress::{Failed, Pending, Succeeded};
use super::{Entry, Filter, IntervalMap, Progress, Value};

const SEEDS: u64 = if cfg!(miri) { 2 } else { 24 };
const LEN: usize = if cfg!(miri) { 40 } else { 200 };
const ROWS: usize = if cfg!(miri) { 600 } else { 5000 };

/// Failed ones with the same cause merge.
#[derive(Clone, Debug)]
struct Work {
    id: usize,
    progress: Arc<AtomicU8>,
}

impl Work {
    fn new(id: usize) -> Self {
        let progress = Arc::default();
        Self { id, progress }
    }

    fn finish(&self, progress: Progress) {
        self.progress.store(progress as u8, Relaxed);
    }

    /// All that a search can tell of it, since it may have merged.
    fn appearance(&self) -> (Progress, usize) {
        match self.progress() {
            Failed => (Failed, self.id % 2),
            progress => (progress, self.id),
        }
    }
}

impl Value for Work {
    fn progress(&self) -> Progress {
        [Pending, Failed, Succeeded][usize::from(self.progress.load(Relaxed))]
    }

    fn merges_with(&self, next: &Self) -> bool {
        self.progress() == Failed && self.appearance() == next.appearance()
    }
}

/// For each byte, the tags and values over it.
#[derive(Clone)]
struct Model(Vec<Vec<(u64, Work)>>);

impl Model {
    fn new() -> Self {
        Self(vec![Vec::new(); LEN])
    }

    fn clear(&mut self, range: &Range<usize>) {
        self.0[range.clone()].fill(Vec::new());
    }

    fn add(&mut self, entry: &Entry<Work>) {
        for byte in &mut self.0[entry.range.clone()] {
            byte.push((entry.tag, entry.value.clone()));
        }
    }

    #[track_caller]
    fn check(&self, map: &IntervalMap<Work>, filter: &Filter, seed: u64) {
        let mut expected = Vec::new();
        for byte in filter.range.clone() {
            for (tag, work) in &self.0[byte] {
                if filter.tag.is_none_or(|wanted| wanted == *tag) && work.progress() < filter.below
                {
                    expected.push((byte, *tag, work.appearance()));
                }
            }
        }
        let (entries, mut found) = (search(map, filter), Vec::new());
        assert!(entries.is_sorted_by_key(Entry::key), "seed {seed}");
        for Entry { range, tag, value } in entries {
            let shared = range.start.max(filter.range.start)..range.end.min(filter.range.end);
            assert!(!shared.is_empty(), "seed {seed}");
            found.extend(shared.map(|byte| (byte, tag, value.appearance())));
        }
        expected.sort_unstable();
        found.sort_unstable();
        assert_eq!(found, expected, "seed {seed}");
    }
}

fn search(map: &IntervalMap<Work>, filter: &Filter) -> Vec<Entry<Work>> {
    let mut found = Vec::new();
    let search = map.search(filter, usize::MAX, |entry| {
        found.push(entry.clone());
        ControlFlow::Continue(())
    });
    assert!(search.is_continue());
    found
}

fn unless_succeeded(range: Range<usize>) -> Filter {
    Filter {
        range,
        tag: None,
        below: Succeeded,
    }
}

fn random_range(rng: &mut Rng) -> Range<usize> {
    let start = rng.usize(..LEN);
    let longest = if rng.u8(..24) == 0 { LEN } else { 3 };
    start..(start + rng.usize(1..=longest)).min(LEN)
}

/// Makes random changes, among them `add`. Checks the map after each, and snapshots at the end.
fn run(seed: u64, mut add: impl FnMut(&mut IntervalMap<Work>, &mut Model, Entry<Work>)) {
    let mut rng = Rng::with_seed(seed);
    let (mut map, mut model) = (IntervalMap::default(), Model::new());
    let (mut pending, mut snapshots) = (Vec::<Work>::new(), Vec::new());
    for id in 0..if cfg!(miri) { 60 } else { 500 } {
        let mut range = random_range(&mut rng);
        if seed % 3 == 1 && rng.u8(..8) > 0 {
            range = id % LEN..id % LEN + 1;
        }
        match rng.u8(..40) {
            0 | 1 => {
                map.clear(&range);
                model.clear(&range);
            }
            2 => map.prune(),
            6 => map.prune_if_single(),
            3 => {
                snapshots.push((map.clone(), model.clone()));
                if rng.bool() {
                    map.shorten_tail();
                }
            }
            4 => {
                // The keys of an older snapshot must do no harm.
                if let Some((old, _)) = snapshots.last() {
                    old.find_leaves_to_prune(|_| {}, |key| map.prune_leaf(key));
                }
            }
            5 => {
                let failures = rng.u8(..=4);
                for work in pending.drain(..rng.usize(..=pending.len())) {
                    work.finish([Succeeded, Failed][usize::from(rng.u8(..4) < failures)]);
                }
            }
            _ => {
                let (tag, value) = (rng.u64(..=seed % 4), Work::new(id));
                pending.push(value.clone());
                add(&mut map, &mut model, Entry { range, tag, value });
            }
        }
        let filter = Filter {
            range: random_range(&mut rng),
            tag: rng.bool().then(|| rng.u64(..4)),
            below: if rng.bool() { Failed } else { Succeeded },
        };
        model.check(&map, &filter, seed);
    }
    snapshots.push((map, model));
    for (map, model) in snapshots {
        model.check(&map, &unless_succeeded(0..LEN), seed);
    }
}

#[test]
fn overwrites_match_the_model() {
    for seed in 0..SEEDS {
        run(seed, |map, model, entry| {
            model.clear(&entry.range);
            model.add(&entry);
            let around = entry.range.start.saturating_sub(3)..LEN.min(entry.range.end + 3);
            map.overwrite(entry);

            let mut at = around.start;
            for (part, work) in map.parts(&around) {
                assert_eq!(std::mem::replace(&mut at, part.end), part.start);
                for byte in &model.0[part] {
                    let expected = byte.first().map(|(_, work)| work.appearance());
                    let expected = expected.filter(|&(progress, _)| progress != Succeeded);
                    assert_eq!(work.as_ref().map(Work::appearance), expected, "seed {seed}");
                }
            }
            assert_eq!(at, around.end, "seed {seed}");
        });
    }
}

#[test]
fn overlapping_entries_match_the_model() {
    for seed in 0..SEEDS {
        run(seed, |map, model, entry| {
            // The model knows no keys, so it cannot tell what would be replaced.
            let mut is_taken = false;
            map.for_each(&entry.range, |old| is_taken |= old.key() == entry.key());
            if !is_taken && !entry.value.id.is_multiple_of(7) {
                model.add(&entry);
                return map.insert(entry);
            }
            let mut copy = map.clone();
            copy.remove_within(&entry.range);
            let is_outside = |old: &Entry<Work>| {
                old.range.start < entry.range.start || old.range.end > entry.range.end
            };
            let brief = |entry: Entry<Work>| (entry.key(), entry.value.id);
            let all = |map| search(map, &unless_succeeded(0..LEN)).into_iter();
            let expected = BTreeSet::from_iter(all(map).filter(is_outside).map(brief));
            assert_eq!(BTreeSet::from_iter(all(&copy).map(brief)), expected);
        });
    }
}

#[test]
fn a_key_is_replaced_and_a_search_by_tag_skips_the_other_tags() {
    for seed in 0..SEEDS / 2 {
        let (mut rng, mut map) = (Rng::with_seed(seed), IntervalMap::default());
        let mut model = BTreeMap::new();
        for id in 0..ROWS {
            let range = [0..8, 0..4, 6..9][rng.usize(..3)].clone();
            let (tag, value) = (rng.u64(..2000), Work::new(id));
            model.insert((range.start, range.end, tag), id);
            map.insert(Entry { range, tag, value });
        }
        assert_eq!(map.len(), model.len(), "seed {seed}");
        for _ in 0..20 {
            let (tag, mut found) = (rng.u64(..2000), Vec::new());
            let filter = Filter {
                tag: Some(tag),
                ..unless_succeeded(4..7)
            };
            let search = map.search(&filter, 100, |entry| {
                found.push(entry.value.id);
                ControlFlow::Continue(())
            });
            let expected = [(0, 8, tag), (6, 9, tag)].map(|key| model.get(&key).copied());
            assert!(search.is_continue(), "seed {seed}");
            assert_eq!(found, Vec::from_iter(expected.into_iter().flatten()));
        }
    }
}

fn pending_rows() -> (IntervalMap<Work>, Vec<Work>) {
    let (mut map, rows) = (
        IntervalMap::default(),
        (0..ROWS).map(|row| Work::new(row * 2)),
    );
    let rows = Vec::from_iter(rows);
    for (row, work) in rows.iter().enumerate() {
        map.overwrite(Entry::untagged(row..row + 1, work.clone()));
    }
    (map, rows)
}

#[test]
fn a_search_gives_up_on_many_rows_and_later_skips_those_that_have_finished() {
    let (map, rows) = pending_rows();
    let (snapshot, whole) = (map.clone(), unless_succeeded(0..ROWS));
    let is_quick = || (map.search(&whole, 100, |_| ControlFlow::Continue(()))).is_continue();
    assert!(!is_quick());
    rows[1..].iter().for_each(|row| row.finish(Succeeded));
    assert_eq!(search(&snapshot, &whole).len(), 1);
    assert!(is_quick());
}

#[test]
fn pruning_forgets_successes_and_merges_failures() {
    let (mut map, rows) = pending_rows();
    rows[..100].iter().for_each(|row| row.finish(Succeeded));
    rows[101..].iter().for_each(|row| row.finish(Failed));
    // Each pass joins nodes that the one before has made small. A few stay apart at each level.
    (0..8).for_each(|_| map.prune());
    assert!(map.len() < 10, "{} are left", map.len());
    let parts = map.parts(&(0..ROWS)).into_iter();
    let bytes = parts.flat_map(|(part, work)| part.map(move |_| work.as_ref().map(Work::progress)));
    let expected = rows.iter().map(Work::progress);
    assert!(bytes.eq(expected.map(|progress| (progress != Succeeded).then_some(progress))));
}

#[test]
fn rows_that_finish_soon_never_pile_up() {
    let (mut map, mut set) = (IntervalMap::forgetting_at(Failed), IntervalMap::default());
    for row in 0..ROWS {
        let work = Work::new(row);
        map.overwrite(Entry::untagged(row..row + 1, work.clone()));
        work.finish([Failed, Succeeded][row % 2]);
        set.overwrite(Entry::untagged(row..row + 1, ()));
        assert!(map.len() <= 4 && set.len() <= 4);
    }
    assert!(set.parts(&(0..ROWS)).iter().all(|(_, has)| has.is_some()));
}

#[test]
fn many_entries_are_dropped_by_the_hook() {
    thread_local!(static GARBAGE: std::cell::RefCell<Vec<Box<dyn Send>>> = Default::default());
    #[derive(Clone)]
    struct Counted(#[expect(dead_code)] Arc<()>);
    impl Value for Counted {
        fn drop_many(values: impl Send + 'static) {
            GARBAGE.with_borrow_mut(|garbage| garbage.push(Box::new(values)));
        }
    }
    let (count, mut map) = (Arc::new(()), IntervalMap::default());
    for row in 0..ROWS {
        map.overwrite(Entry::untagged(row..row + 1, Counted(count.clone())));
    }
    map.clear(&(0..ROWS));
    assert!(map.is_empty() && Arc::strong_count(&count) > ROWS - 10);
    GARBAGE.take();
    assert_eq!(Arc::strong_count(&count), 1);
}
