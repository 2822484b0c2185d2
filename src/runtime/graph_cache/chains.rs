//! Graphs that run launches one after another: a single launch, or a batch.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use super::stock::Stock;
use super::streak::Streak;
use super::{Blueprint, Executable, GraphCache, GraphUser, Miss, Update};
use crate::backend::{Bound, Geometry, GraphNode, Quirk, RawFunction, Step};
use crate::error::Result;
use crate::runtime::driver_access::DriverAccess;
use crate::runtime::{ArgumentBytes, KernelCode, Launch};

/// The longest comes first. On an H100, 8 nodes already run at four fifths of the rate that 128 or
/// any more do.
pub(crate) const BATCH_LENGTHS: [usize; 3] = [128, 32, 8];
/// For each length. It is enough for four streams at full speed.
const MOST_BATCHES: usize = 64;
/// Where each keeps megabytes that its updates have leaked.
const MOST_LEAKY_BATCHES: usize = 8;
/// One-node graphs. Each takes 110 KiB of the device's memory.
pub(super) const STOCK: usize = 64;
/// A node that is given more has to grow, which takes a hundred launches' time.
const MOST_ARGUMENT_BYTES: usize = 256;

type Contents = Vec<(RawFunction, Geometry, ArgumentBytes)>;

/// A device's chains, by length.
pub(crate) struct ChainCaches {
    singles: Stock<Contents>,
    /// What the unused ones among those hold. Absent where there are none.
    stand_in: OnceLock<Launch>,
    streak: CachePadded<Streak>,
    batches: [GraphCache<Contents>; BATCH_LENGTHS.len()],
}

impl ChainCaches {
    pub(crate) fn new(device: &Arc<DriverAccess>) -> Self {
        let is_leaky = device.context().has(Quirk::GraphUpdatesLeak);
        let limit = if is_leaky {
            MOST_LEAKY_BATCHES
        } else {
            MOST_BATCHES
        };
        Self {
            singles: Stock::new(),
            stand_in: OnceLock::new(),
            streak: CachePadded::default(),
            batches: BATCH_LENGTHS.map(|_| GraphCache::new(device, limit)),
        }
    }

    /// Makes the one-node graphs. Stalling.
    ///
    /// # Safety
    ///
    /// `driver` is this device's, and `function` is as [`Driver::stand_in`](crate::backend::Driver::stand_in) says.
    pub(crate) unsafe fn stock(
        &self,
        device: &Arc<DriverAccess>,
        driver: &Bound<'_>,
        function: RawFunction,
    ) -> Result<()> {
        let stand_in = self.stand_in.get_or_init(|| Launch {
            kernel: KernelCode::new(String::new(), function, Arc::new(())),
            geometry: Geometry {
                grid: [1; 3],
                block: [1; 3],
                shared_bytes: 0,
            },
            arguments: ArgumentBytes::from_slice(&[0; size_of::<usize>()]).into(),
            may_batch: false,
        });
        // SAFETY: the caller's promise.
        (0..STOCK)
            .try_for_each(|_| unsafe { self.singles.add(device, driver, &Chain(&[stand_in])) })
    }

    /// A graph of `launches`, which are one or as many as a batch has.
    ///
    /// # Safety
    ///
    /// As for [`GraphCache::acquire`].
    #[inline]
    pub(crate) unsafe fn acquire(
        &self,
        user: &GraphUser<'_>,
        launches: &[&Launch],
    ) -> Result<Arc<Executable>, Miss> {
        let chain = Chain(launches);
        let [launch] = launches else {
            let index = BATCH_LENGTHS.iter().position(|&len| len == launches.len());
            // SAFETY: the caller's promise.
            return unsafe { self.batches[index.ok_or(Miss::NotStocked)?].acquire(user, &chain) };
        };
        if self.stand_in.get().is_none()
            || !self
                .streak
                .note_launch(user.completion.stream_id().unwrap_or(0))
            || launch.arguments.len() > MOST_ARGUMENT_BYTES
            || launch.kernel.may_stall()
            || launch.kernel.is_refused_by_graphs()
        {
            return Err(Miss::NotStocked);
        }
        // SAFETY: the caller's promise.
        unsafe { self.singles.acquire(user, &chain) }
    }

    /// For the moment before a module is unloaded.
    ///
    /// # Safety
    ///
    /// `driver` is this device's. It is called before each of its unloads, on one thread.
    pub(crate) unsafe fn evict_unloaded(&self, driver: &Bound<'_>) {
        if let Some(stand_in) = self.stand_in.get() {
            // SAFETY: the caller's promise, and the stand-in is loaded for good.
            unsafe { self.singles.evict_unloaded(driver, &Chain(&[stand_in])) };
        }
    }
}

struct Chain<'a>(&'a [&'a Launch]);

#[inline]
fn is_node_of(
    launch: &Launch,
    (function, geometry, arguments): &(RawFunction, Geometry, ArgumentBytes),
) -> bool {
    (launch.kernel.raw, launch.geometry) == (*function, *geometry)
        && *launch.arguments == *arguments
}

impl Blueprint for Chain<'_> {
    type Contents = Contents;

    /// Changing a node's kernel or shape costs several times as much as changing its arguments.
    /// Shapes do not count for a single launch, or a few kernels would take up all the stock.
    #[inline]
    fn key(&self) -> u64 {
        if let [launch] = self.0 {
            return launch.kernel.raw.0 as u64;
        }
        let mut hasher = DefaultHasher::new();
        for launch in self.0 {
            let Geometry { grid, block, .. } = launch.geometry;
            (launch.kernel.raw.0 as u64 ^ u64::from(grid[0] ^ block[0] << 20) << 32)
                .hash(&mut hasher);
        }
        hasher.finish()
    }

    #[inline]
    fn kernels(&self) -> impl Iterator<Item = &KernelCode> {
        self.0.iter().map(|launch| &*launch.kernel)
    }

    #[inline]
    fn is_in(&self, contents: &Contents) -> bool {
        (self.0.iter().zip(contents)).all(|(launch, node)| is_node_of(launch, node))
    }

    #[inline]
    fn update(
        &self,
        contents: &mut Contents,
        _: bool,
        mut set: impl FnMut(usize, Step<'_>) -> Result<()>,
    ) -> Update {
        for (index, (launch, node)) in self.0.iter().zip(contents).enumerate() {
            if is_node_of(launch, node) {
                continue;
            } else if set(index, launch.step()).is_err() {
                return Update::Refused;
            }
            (node.0, node.1) = (launch.kernel.raw, launch.geometry);
            node.2.clear();
            node.2.extend_from_slice(&launch.arguments);
        }
        Update::Done
    }

    fn contents(&self, _: Option<Contents>) -> Contents {
        let node = |launch: &&Launch| {
            (
                launch.kernel.raw,
                launch.geometry,
                (*launch.arguments).clone(),
            )
        };
        self.0.iter().map(node).collect()
    }

    fn with_nodes<R>(&self, _: &Contents, create: impl FnOnce(&[GraphNode<'_>]) -> R) -> R {
        let indices = Vec::from_iter(0..self.0.len());
        let nodes = self.0.iter().enumerate().map(|(index, launch)| GraphNode {
            step: launch.step(),
            after: &indices[index.saturating_sub(1)..index],
        });
        create(&Vec::from_iter(nodes))
    }
}
