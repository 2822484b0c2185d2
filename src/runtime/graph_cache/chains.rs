//! The graphs of a device's single launches, batches and misses.

use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use super::signalling::{SIGNALLING_LENGTH, SignallingChain};
use super::stock::Stock;
use super::streak::Streak;
use super::{Chain, ChainContents, Executable, GraphCache, GraphUser, Link, Miss};
use crate::backend::{Bound, Geometry, Quirk, RawFunction, Signal, Step};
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
/// For runs that have no graph of their own.
const SIGNALLING_CHAINS: usize = 32;
/// A node that is given more has to grow, which takes a hundred launches' time.
const MOST_ARGUMENT_BYTES: usize = 256;

/// A device's chains, by length.
pub(crate) struct ChainCaches {
    singles: Stock<ChainContents>,
    /// What the unused ones among those hold. Absent where there are none.
    stand_in: OnceLock<Launch>,
    signalling: OnceLock<Vec<SignallingChain>>,
    streak: CachePadded<Streak>,
    batches: [GraphCache<ChainContents>; BATCH_LENGTHS.len()],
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
            signalling: OnceLock::new(),
            stand_in: OnceLock::new(),
            streak: CachePadded::default(),
            batches: BATCH_LENGTHS.map(|_| GraphCache::new(device, limit)),
        }
    }

    /// Makes the graphs that take any kernels. Stalling.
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
        let links = [Link::of(stand_in)];
        let signals = (0..SIGNALLING_CHAINS).map_while(|_| driver.new_signal());
        // SAFETY: the caller's promise.
        unsafe {
            (0..STOCK).try_for_each(|_| {
                self.singles
                    .add(device, driver, &Chain::of_launches(&links))
            })?;
            let chains =
                signals.map(|signal| SignallingChain::new((device, driver), signal, stand_in));
            _ = self.signalling.set(chains.collect::<Result<_>>()?);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn has_stock(&self) -> bool {
        self.stand_in.get().is_some()
    }

    /// A graph for a miss, as [`SignallingChain::acquire`] gives it.
    ///
    /// # Safety
    ///
    /// As for [`GraphCache::acquire`].
    pub(crate) unsafe fn acquire_signalling(
        &self,
        user: &GraphUser<'_>,
        launches: &[Link<'_>],
    ) -> Result<(Arc<Executable>, &Signal), Miss> {
        let fits = launches.len() == SIGNALLING_LENGTH && launches.iter().all(fits_the_stock);
        let mut chains = self.signalling.get().into_iter().flatten();
        let chain = fits.then(|| chains.find(|chain| chain.is_free())).flatten();
        // SAFETY: the caller's promise.
        unsafe { chain.ok_or(Miss::NotStocked)?.acquire(user, launches) }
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
        launches: &[Link<'_>],
    ) -> Result<Arc<Executable>, Miss> {
        let chain = Chain::of_launches(launches);
        let [launch] = launches else {
            let index = BATCH_LENGTHS.iter().position(|&len| len == launches.len());
            // SAFETY: the caller's promise.
            return unsafe { self.batches[index.ok_or(Miss::NotStocked)?].acquire(user, &chain) };
        };
        let stream = user.completion.stream_id().unwrap_or(0);
        if !(self.has_stock() && self.streak.note_launch(stream) && fits_the_stock(launch)) {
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
            unsafe {
                (self.singles).evict_unloaded(driver, &Chain::of_launches(&[Link::of(stand_in)]));
                for chain in self.signalling.get().into_iter().flatten() {
                    chain.evict_unloaded(driver, stand_in);
                }
            }
        }
    }
}

#[inline]
fn fits_the_stock(link: &Link<'_>) -> bool {
    matches!(link.step, Step::Launch { arguments, .. } if arguments.len() <= MOST_ARGUMENT_BYTES)
        && (link.kernel).is_some_and(|kernel| !kernel.may_stall() && !kernel.is_refused_by_graphs())
}
