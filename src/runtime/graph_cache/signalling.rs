//! Graphs that take any eight launches, and raise a signal after each.
//!
//! Giving a node another kernel costs half as much as a launch with an event. The signals stand in
//! for the events, so none of the launches has to wait for a later one to be seen as finished.

use std::sync::Arc;

use super::stock::Stock;
use super::{Chain, ChainContents, Executable, GraphUser, Link, Miss};
use crate::backend::{Bound, Signal};
use crate::error::Result;
use crate::runtime::Launch;
use crate::runtime::driver_access::DriverAccess;

/// Longer graphs are no faster for a node.
pub(crate) const SIGNALLING_LENGTH: usize = 8;

pub(super) struct SignallingChain {
    /// It has one graph.
    stock: Stock<ChainContents>,
    signal: Signal,
}

impl SignallingChain {
    /// Stalling.
    ///
    /// # Safety
    ///
    /// As for [`Stock::add`], and `signal` is the driver's.
    pub(super) unsafe fn new(
        (device, driver): (&Arc<DriverAccess>, &Bound<'_>),
        signal: Signal,
        stand_in: &Launch,
    ) -> Result<Self> {
        let (stock, links) = (Stock::new(), interleave(&signal, |_| Link::of(stand_in)));
        // SAFETY: the caller's promise.
        unsafe { stock.add(device, driver, &Chain::of_any(&links)) }?;
        Ok(Self { stock, signal })
    }

    pub(super) fn is_free(&self) -> bool {
        self.stock.has_unshared()
    }

    /// The signal reaches level `n` when the first `n` of `launches` have finished, up to the last but one.
    ///
    /// # Safety
    ///
    /// As for [`Stock::acquire`], with [`SIGNALLING_LENGTH`] launches.
    pub(super) unsafe fn acquire(
        &self,
        user: &GraphUser<'_>,
        launches: &[Link<'_>],
    ) -> Result<(Arc<Executable>, &Signal), Miss> {
        let links = interleave(&self.signal, |index| launches[index]);
        // SAFETY: the caller's promise.
        let graph = unsafe { self.stock.acquire_unshared(user, &Chain::of_any(&links)) }?;
        // The graph is kept with the last launch, so all that read the signal before have retired.
        self.signal.lower();
        Ok((graph, &self.signal))
    }

    /// # Safety
    ///
    /// As for [`Stock::evict_unloaded`].
    pub(super) unsafe fn evict_unloaded(&self, driver: &Bound<'_>, stand_in: &Launch) {
        let links = interleave(&self.signal, |_| Link::of(stand_in));
        // SAFETY: the caller's promise.
        unsafe { self.stock.evict_unloaded(driver, &Chain::of_any(&links)) };
    }
}

fn interleave<'a>(
    signal: &Signal,
    launch: impl Fn(usize) -> Link<'a>,
) -> [Link<'a>; 2 * SIGNALLING_LENGTH - 1] {
    std::array::from_fn(|index| match index % 2 {
        0 => launch(index / 2),
        _ => Link::plain(signal.step_to(index.div_ceil(2) as u32)),
    })
}
