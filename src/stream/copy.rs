//! Copies that the driver makes by itself: within and between devices, and of pinned memory.

use std::sync::Arc;

use bytemuck::Pod;

use super::Stream;
use crate::completion::{Completion, Op};
use crate::device::Owner;
use crate::error::{Error, Result};
use crate::memory::{DeviceSlice, Region};
use crate::runtime::{Command, Hold, Mode, Request, Route, Side};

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
        self.enqueue(request, Command::copy(route))
    }

    fn copy_regions(&self, into: &Region, from: &Region) -> Result<Arc<Completion>> {
        let (source, target) = (from.engine(), into.engine());
        let own = self.queue.engine();
        own.check_owns("buffer", source)
            .or_else(|_| own.check_owns("buffer", target))?;
        let mut request = Request::default();
        from.declare(Mode::Read, &mut request)?;
        into.declare(Mode::Overwrite, &mut request)?;

        let route = Route::between(from, into);
        if route.bytes == 0 {
            self.enqueue(request, Command::Marker)
        } else if Arc::ptr_eq(source, target) || source.is_peer_of(target) {
            self.enqueue(request, Command::copy(route))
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

impl Route {
    pub(crate) fn between(from: &Region, into: &Region) -> Self {
        Self {
            from: Side::Device(from.location()),
            into: Side::Device(into.location()),
            bytes: from.bytes(),
        }
    }

    pub(crate) fn up(host: usize, region: &Region) -> Self {
        Self {
            from: Side::Host(host),
            into: Side::Device(region.location()),
            bytes: region.bytes(),
        }
    }

    pub(crate) fn down(region: &Region, host: usize) -> Self {
        Self {
            from: Side::Device(region.location()),
            into: Side::Host(host),
            bytes: region.bytes(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::SeqCst;

    use super::{Arc, Command, Mode, Route};
    use crate::completion::{Stage, Wait};
    use crate::device::Device;
    use crate::error::{Error, Result};
    use crate::kernel::Shape;

    /// Tells, as it is dropped, what the word that it stands for holds by then.
    struct Witness(&'static AtomicU32, std::sync::mpsc::Sender<u32>);

    impl Drop for Witness {
        fn drop(&mut self) {
            self.1.send(self.0.load(SeqCst)).unwrap();
        }
    }

    #[tokio::test]
    async fn an_operation_keeps_its_holds_until_its_bytes_are_forwarded() -> Result<()> {
        static WORD: AtomicU32 = AtomicU32::new(0);
        let stream = Device::best().await?.stream();
        let (from, mut pinned) = (
            stream.upload([7_u32]).await?,
            stream.device().pinned::<u32>(1).await?,
        );
        let (sender, seen) = std::sync::mpsc::channel();
        let mut request = stream.request_for(from.region(), Mode::Read)?;
        request.hold(Arc::new(Witness(&WORD, sender)));
        let route = Route::down(from.region(), pinned.as_mut_ptr().expose_provenance());
        // SAFETY: the word is static, and only the witness reads it.
        let copy = unsafe { Command::forwarding_copy(route, WORD.as_ptr().expose_provenance()) };
        stream.op(stream.enqueue(request, copy), ()).await?;
        assert_eq!(seen.try_recv(), Ok(7));
        Ok(())
    }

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
