//! Copies that the driver makes by itself: within and between devices, and of pinned memory.

use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;

use super::Stream;
use crate::backend::{Bound, Direction, RawCopy, RawStream, abandoned};
use crate::completion::{Completion, Op};
use crate::device::Owner;
use crate::error::{Error, Result};
use crate::memory::{DeviceSlice, Region};
use crate::runtime::{Engine, Hold, Marker, Mode, Request, Work, ruin};
use crate::trace::{Description, Kind};

impl Stream {
    /// Copies `from` into `into`. At least one of them is on this stream's device.
    ///
    /// The other may be on any device of any backend. Where the two cannot reach each other, the
    /// bytes pass through the host. If this stream's device fails in a way that may not have
    /// stopped a direct copy to the other, every later use of that buffer is
    /// [`Poisoned`](Error::Poisoned).
    ///
    /// # Errors
    ///
    /// [`LengthMismatch`](Error::LengthMismatch), [`Overlap`](Error::Overlap), and
    /// [those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let (mut into, from) = (stream.zeros(2).await?, stream.upload([1, 2]).await?);
    /// stream.copy(&mut into, &from).await?;
    /// assert_eq!(stream.download(&into).await?, [1, 2]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn copy<T: Pod>(&self, into: &mut DeviceSlice<T>, from: &DeviceSlice<T>) -> Op<()> {
        let lengths = check_lengths(from.len(), into.len());
        let queued = lengths.and_then(|()| self.copy_regions(into.region(), from.region()));
        self.op(queued, ())
    }

    /// Queues a copy whose host side is pinned memory, which `hold` keeps. `owner` is the hold of
    /// its buffer on a pool's memory, unless `hold` includes that.
    pub(super) fn enqueue_pinned(
        &self,
        request: Request<'_>,
        route: Route,
        hold: Hold,
        owner: Option<&Owner>,
    ) -> Result<Arc<Completion>> {
        let own = || Arc::new(owner.cloned()) as Hold;
        let mut request = request.owning_while_it_follows(&own);
        request.hold(hold);
        self.enqueue(request, DirectCopy::new(route))
    }

    fn copy_regions(&self, into: &Region, from: &Region) -> Result<Arc<Completion>> {
        let (source, target) = (from.engine(), into.engine());
        let own = self.queue.engine();
        own.check_owns("buffer", source)
            .or_else(|_| own.check_owns("buffer", target))?;
        let mut request = Request::default();
        from.declare(Mode::Read, &mut request)?;
        into.declare(Mode::Overwrite, &mut request)?;

        let route = Route {
            from: Side::Device(from.clone()),
            into: Side::Device(into.clone()),
            bytes: from.bytes(),
        };
        if route.bytes == 0 {
            self.enqueue(request, Marker)
        } else if Arc::ptr_eq(source, target) || source.is_peer_of(target) {
            self.enqueue(request, DirectCopy::new(route))
        } else {
            self.enqueue_staged(request, route.describe(), || Ok((route, Arc::new(()))))
        }
    }
}

pub(crate) fn check_lengths(from: usize, into: usize) -> Result<()> {
    if from == into {
        Ok(())
    } else {
        Err(Error::LengthMismatch { from, into })
    }
}

/// One end of a copy.
pub(super) enum Side {
    /// An address with exposed provenance.
    Host(usize),
    Device(Region),
}

impl Side {
    pub(super) fn address(&self) -> usize {
        match self {
            Self::Host(address) => *address,
            Self::Device(region) => region.address(),
        }
    }

    pub(super) fn engine(&self) -> Option<&Arc<Engine>> {
        match self {
            Self::Host(_) => None,
            Self::Device(region) => Some(region.engine()),
        }
    }
}

pub(super) struct Route {
    pub from: Side,
    pub into: Side,
    pub bytes: usize,
}

impl Route {
    pub(super) fn describe(&self) -> Description {
        match (&self.from, &self.into) {
            (Side::Host(_), _) => Kind::Upload.moving(self.bytes),
            (_, Side::Host(_)) => Kind::Download.moving(self.bytes),
            _ => Kind::Copy.moving(self.bytes),
        }
    }

    pub(super) fn up(host: usize, region: &Region) -> Self {
        Self {
            from: Side::Host(host),
            into: Side::Device(region.clone()),
            bytes: region.bytes(),
        }
    }

    pub(super) fn down(region: &Region, host: usize) -> Self {
        Self {
            from: Side::Device(region.clone()),
            into: Side::Host(host),
            bytes: region.bytes(),
        }
    }
}

/// A copy of at least one byte, whose host side, if any, is pinned and held by the request.
pub(super) struct DirectCopy {
    route: Route,
    /// Where the bytes go on to, once they are in the host's pinned memory.
    forward_to: Option<usize>,
    submitted: Option<RawCopy>,
}

impl DirectCopy {
    pub(super) fn new(route: Route) -> Self {
        Self {
            route,
            forward_to: None,
            submitted: None,
        }
    }

    /// # Safety
    ///
    /// `route` leads to the host, and the request holds as many bytes at `address`, which nothing
    /// else uses until the operation is done.
    pub(super) unsafe fn forwarding(route: Route, address: usize) -> Self {
        Self {
            forward_to: Some(address),
            ..Self::new(route)
        }
    }
}

impl Work for DirectCopy {
    fn describe(&self) -> Description {
        self.route.describe()
    }

    unsafe fn submit(&mut self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        let Route { from, into, bytes } = &self.route;
        let direction = match (from.engine(), into.engine()) {
            (None, _) => Direction::HostToDevice,
            (_, None) => Direction::DeviceToHost,
            (Some(source), Some(target)) if Arc::ptr_eq(source, target) => Direction::WithinDevice,
            (Some(source), Some(target)) => {
                source.health().check().and(target.health().check())?;
                Direction::Peer {
                    from: source.info().id.index(),
                    to: target.info().id.index(),
                }
            }
        };
        let copy = RawCopy {
            direction,
            from: from.address(),
            to: into.address(),
            bytes: *bytes,
        };
        // First, since HIP returns a fault that strikes during the call after queueing the copy.
        self.submitted = Some(copy);
        // SAFETY: the job keeps both sides, and overlapping ones were refused.
        unsafe { driver.copy(stream, copy) }
    }

    fn abandon_copies(&self) {
        let Some(copy) = self.submitted else { return };
        abandoned::abandon(copy);
        if let (Side::Device(from), Side::Device(into)) = (&self.route.from, &self.route.into)
            && into.engine().health().check().is_ok()
            && let Err(fault) = from.engine().health().check()
        {
            ruin(&into.hold(), fault.into_poison(Some(Kind::Copy.name())));
        }
    }

    fn on_success(&mut self) {
        if let Some(address) = self.forward_to {
            // SAFETY: the device has written the pinned bytes, and `forwarding` was promised the rest.
            unsafe { copy_on_host(self.route.into.address(), address, self.route.bytes) };
        }
    }
}

/// # Safety
///
/// Both addresses have exposed provenance for `bytes`, and nothing else uses them in conflict.
pub(super) unsafe fn copy_on_host(from: usize, into: usize, bytes: usize) {
    let from = ptr::with_exposed_provenance::<u8>(from);
    // SAFETY: the caller's promise.
    unsafe { from.copy_to_nonoverlapping(ptr::with_exposed_provenance_mut(into), bytes) };
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::SeqCst;

    use crate::completion::{Stage, Wait};
    use crate::device::Device;
    use crate::error::{Error, Result};
    use crate::kernel::Shape;

    // The simulated device has no peers, and no other can be lost through the public interface.
    #[tokio::test]
    async fn a_buffer_that_a_lost_peer_may_still_write_stays_poisoned() -> Result<()> {
        static IS_OPEN: AtomicU32 = AtomicU32::new(0);
        let (lost, healthy) = (Device::open("cpu:60").await?, Device::open("cpu:61").await?);
        let source = "__global__ void gate(size_t flag) { while (!*(volatile int*)flag) {} }";
        // SAFETY: it reads only the flag, which is static.
        let gate = unsafe { lost.compile(source).await?.kernel::<(usize,)>("gate") }?;
        let (doomed, stream) = (lost.stream(), healthy.stream());
        let from = doomed.upload([7_u32]).await?;
        let (mut into, other) = (stream.zeros(1).await?, stream.upload([3_u32]).await?);

        let flag = IS_OPEN.as_ptr().expose_provenance();
        doomed.launch(&gate, Shape::new(1, 1), (flag,)).detach()?;
        let copy = doomed.copy(&mut into, &from);
        Wait::new(copy.completion().clone(), Stage::Submitted).await?;
        let early_fill = stream.fill(&mut into, 1);
        lost.engine().report_failure(Error::ThreadLost);
        assert!(matches!(copy.await, Err(Error::DeviceFault { .. })));

        let (early_fill, fill) = (early_fill.await, stream.fill(&mut into, 2).await);
        IS_OPEN.store(1, SeqCst);
        for result in [early_fill, fill, stream.download(&into).await.map(drop)] {
            assert!(matches!(result, Err(Error::Poisoned { .. })), "{result:?}");
        }
        assert_eq!(stream.download(&other).await?, [3]);
        Ok(())
    }
}
