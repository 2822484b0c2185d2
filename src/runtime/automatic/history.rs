//! The runs that a device has been given before, within fixed bounds.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{BuildBudget, KnownRun, LONGEST_RUN};
use crate::backend::Bound;
use crate::runtime::KernelCode;
use crate::runtime::driver_access::DriverAccess;
use crate::runtime::graph_cache::Chain;

/// Runs that have come once are only a hash in a table of this size.
const SIGHTINGS: usize = 4096;
const MOST_RUNS: usize = 1024;
/// Fewer than that, so there is always a run to forget that has none.
const MOST_GRAPHS: usize = 512;
const MOST_GRAPHS_OF_A_RUN: usize = 128;
/// A run keeps its graphs for this long after its last use, so that too many runs do not thrash.
const RETENTION: Duration = Duration::from_secs(1);
/// One pause begins no further graph after this long.
const BUILD_TIME: Duration = Duration::from_millis(3);

/// A word for each operation: the address of its kernel, or its kind. No update can change those.
pub(in crate::runtime) type RunKey = SmallVec<[usize; LONGEST_RUN]>;

pub(crate) struct History {
    table: CachePadded<Mutex<Table>>,
    pub(in crate::runtime) budget: Mutex<BuildBudget>,
    is_in_use: AtomicBool,
    pub hits: AtomicU64,
    pub misses: AtomicU64,
    pub builds: AtomicU64,
}

#[derive(Default)]
struct Table {
    runs: HashMap<Box<[usize]>, Entry>,
    /// Empty until the first run comes.
    sightings: Vec<u64>,
}

struct Entry {
    run: Arc<KnownRun>,
    used_at: Instant,
    graphs: usize,
}

impl History {
    pub(in crate::runtime) fn new() -> Self {
        Self {
            table: CachePadded::default(),
            budget: Mutex::new(BuildBudget::new(Instant::now())),
            is_in_use: AtomicBool::new(false),
            hits: AtomicU64::new(0),
            misses: AtomicU64::new(0),
            builds: AtomicU64::new(0),
        }
    }

    /// Whether any run has come twice.
    #[inline]
    pub(in crate::runtime) fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    /// How many graphs it has.
    pub(crate) fn graphs(&self) -> usize {
        self.table.lock().graphs()
    }

    pub(in crate::runtime) fn find(&self, key: &[usize]) -> Option<Arc<KnownRun>> {
        let now = Instant::now();
        let mut table = self.table.lock();
        let entry = table.runs.get_mut(key)?;
        entry.used_at = now;
        Some(entry.run.clone())
    }

    /// Notes that a run has come that was not found. The second time, it becomes known.
    pub(in crate::runtime) fn note_unknown(
        &self,
        device: &Arc<DriverAccess>,
        key: &[usize],
        kernels: impl Iterator<Item = Weak<KernelCode>>,
    ) {
        let mut table = self.table.lock();
        let hash = table.runs.hasher().hash_one(key);
        table.sightings.resize(SIGHTINGS, 0);
        if std::mem::replace(&mut table.sightings[hash as usize % SIGHTINGS], hash) != hash {
            return;
        }
        if table.runs.len() >= MOST_RUNS {
            table.forget_one();
        }
        table.runs.entry(key.into()).or_insert_with(|| Entry {
            run: KnownRun::new(device, kernels.collect()),
            used_at: Instant::now(),
            graphs: 0,
        });
        self.is_in_use.store(true, Relaxed);
    }

    /// Whether [`build`](Self::build) could give the run with `key` another graph.
    pub(in crate::runtime) fn has_room_for(&self, key: &[usize]) -> bool {
        let table = self.table.lock();
        table.runs.get(key).is_some_and(|own| {
            let is_within_limits = own.graphs < MOST_GRAPHS_OF_A_RUN
                && (table.graphs() < MOST_GRAPHS || table.runs.values().any(Entry::is_stale));
            is_within_limits || own.run.graphs.has_spent_graph()
        })
    }

    /// Doubles the graphs of the run with `key`, as far as the bounds allow, and returns how many
    /// it has built. Stalling.
    ///
    /// # Safety
    ///
    /// `driver` is this device's, and `chain` is a valid instance of that run. This thread has the
    /// write side of the stall guard, and nothing is in flight.
    pub(in crate::runtime) unsafe fn build(
        &self,
        driver: &Bound<'_>,
        key: &[usize],
        chain: &Chain<'_>,
    ) -> usize {
        let began = Instant::now();
        let Some(run) = self.find(key) else { return 0 };
        // SAFETY: the caller's promise.
        let had = unsafe { run.graphs.destroy_spent(driver) };
        let mut built = 0;
        while built < had.max(1)
            && had + built < MOST_GRAPHS_OF_A_RUN
            && (built == 0 || began.elapsed() < BUILD_TIME)
        {
            self.set_graphs(key, had + built);
            // SAFETY: the caller's promise.
            if !unsafe { self.make_room(driver) } {
                break;
            }
            // SAFETY: the caller's promise, and each of a known run's kernels has run.
            if let Err(error) = unsafe { run.graphs.add_ready(driver, chain) } {
                tracing::debug!(%error, "a run goes without an automatic graph");
                break;
            }
            built += 1;
        }
        self.set_graphs(key, had + built);
        self.builds.fetch_add(built as u64, Relaxed);
        built
    }

    fn set_graphs(&self, key: &[usize], graphs: usize) {
        if let Some(entry) = self.table.lock().runs.get_mut(key) {
            entry.graphs = graphs;
        }
    }

    /// Returns whether there is room for one more graph.
    ///
    /// # Safety
    ///
    /// As for [`build`](Self::build).
    unsafe fn make_room(&self, driver: &Bound<'_>) -> bool {
        let mut table = self.table.lock();
        if table.graphs() < MOST_GRAPHS {
            return true;
        }
        let stale = table.runs.values_mut().filter(|entry| entry.is_stale());
        let Some(oldest) = stale.min_by_key(|entry| entry.used_at) else {
            return false;
        };
        oldest.graphs -= 1;
        let run = oldest.run.clone();
        drop(table);
        // SAFETY: the caller's promise.
        unsafe { run.graphs.destroy_one(driver) };
        true
    }
}

impl Table {
    fn graphs(&self) -> usize {
        self.runs.values().map(|entry| entry.graphs).sum()
    }

    fn forget_one(&mut self) {
        let without_graphs = self.runs.iter().filter(|(_, entry)| entry.graphs == 0);
        if let Some((key, _)) = without_graphs.min_by_key(|(_, entry)| entry.used_at) {
            self.runs.remove(&key.clone());
        }
    }
}

impl Entry {
    fn is_stale(&self) -> bool {
        self.graphs > 0 && self.used_at.elapsed() >= RETENTION
    }
}
