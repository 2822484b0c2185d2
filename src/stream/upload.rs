//! Copies of owned host memory to the device.

use std::sync::Arc;

use bytemuck::Pod;

use super::copy::check_lengths;
use super::{Discarded, Stream, Transfer, Upload};
use crate::completion::{Op, Slot, Value};
use crate::device::Device;
use crate::error::Result;
use crate::memory::{Buffer, DeviceSlice, HostBuffer, Region};
use crate::runtime::{Command, Mode, Request, Route, copy_on_host};

impl Stream {
    /// Allocates a buffer and copies `host` into it. `host` is dropped when that is done, so
    /// once the future has given the buffer, an `Arc` is no longer shared with the library.
    /// Freeing 1 MiB or more is left
    /// to a thread of the library's.
    ///
    /// To have `host` back however the copy ends, [`upload_into`](Self::upload_into) a buffer of
    /// [`scratch`](Device::scratch) memory. To queue work before the copy has finished, use
    /// [`enqueue_upload`](Self::enqueue_upload).
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros). If a retry can succeed, [`take_data`](crate::Error::take_data)
    /// gives `host` back. You do not get a [`PinnedBuffer`](crate::PinnedBuffer) back if another
    /// allocation is already waiting for its memory.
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
    /// let buffer = stream.upload(vec![1, 2]).await?;
    /// assert_eq!(stream.download(&buffer).await?, [1, 2]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn upload<T: Pod, H: HostBuffer<T>>(&self, host: H) -> Op<Buffer<T>> {
        Upload::new(host).queue(self).settle(Upload::settle)
    }

    /// Allocates a buffer, and queues a copy of `host` into it. The buffer can be used at once, on
    /// any stream: its operations come after the copy. So a whole request can be queued in one go,
    /// and awaited once. The library drops `host` when it no longer needs it.
    ///
    /// # Errors
    ///
    /// As for [`enqueue_zeros`](Self::enqueue_zeros). If the call is refused and a retry can
    /// succeed, [`take_data`](crate::Error::take_data) gives `host` back.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let tokens = stream.enqueue_upload(vec![5, 6])?;
    /// let mut padded = stream.enqueue_zeros(4)?;
    /// stream.copy(&mut padded.slice_mut(..2)?, &tokens).detach()?;
    /// assert_eq!(stream.download(&padded).await?, [5, 6, 0, 0]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn enqueue_upload<T: Pod, H: HostBuffer<T>>(&self, host: H) -> Result<Buffer<T>> {
        let (mut buffer, host) = self.device.scratch_for(host)?;
        self.upload_into(&mut buffer, host).detach()?;
        Ok(buffer)
    }

    /// Copies `host` into `slice`, and gives it back.
    ///
    /// # Errors
    ///
    /// [`LengthMismatch`](crate::Error::LengthMismatch), and
    /// [those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling). If the future is dropped, `host` is dropped after
    /// the copy.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let mut buffer = stream.zeros(2).await?;
    /// let host = stream.upload_into(&mut buffer, vec![1, 2]).await?;
    /// assert_eq!(stream.download(&buffer).await?, host);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn upload_into<T: Pod, H: HostBuffer<T>>(
        &self,
        slice: &mut DeviceSlice<T>,
        host: H,
    ) -> Transfer<H> {
        let region = slice.region();
        let request = check_lengths(host.elements().len(), slice.len())
            .and_then(|()| self.request_for(region, Mode::Overwrite));
        let host = Discarded::new(host);
        let upload = match request {
            Ok(request) => self.enqueue_host_copy(request, region, host),
            Err(error) => self.op(Err(error), host),
        };
        Transfer(upload.settle(Discarded::settle))
    }

    /// `host` is as long as `region`, which `request` declares.
    pub(super) fn enqueue_host_copy<T: Pod, H: HostBuffer<T>>(
        &self,
        mut request: Request<'_>,
        region: &Region,
        mut host: H,
    ) -> Op<H> {
        let address = |host: &H| host.elements().as_ptr().expose_provenance();
        if region.bytes() == 0 {
            return self.op(self.enqueue(request, Command::Marker), host);
        }
        if let Some(pinned) = host.pinned_for(self.device.id().backend()) {
            let route = Route::up(address(&host), region);
            let queued = self.enqueue_pinned(request, route, pinned, host.owner_mut().as_deref());
            return self.op(queued, host);
        }
        if let Some(block) = self.small_block(region.bytes()) {
            // SAFETY: `host` has that many bytes, and the block, which is ours, at least as many.
            unsafe { copy_on_host(address(&host), block.address(), region.bytes()) };
            let copy = Command::copy(Route::up(block.address(), region));
            request.hold(block);
            return self.op(self.enqueue(request, copy), host);
        }

        // The future takes `host` out of the slot only when the operation is done.
        let slot = Arc::new(Slot::new(Some(host)));
        let route = Route::up(slot.lock().as_ref().map_or(0, address), region);
        let held = slot.clone();
        let queued = self.enqueue_staged(request, route.describe(), move || Ok((route, held)));
        self.op(queued, Value::Shared(slot))
    }
}

impl Device {
    /// Scratch memory as long as `host`, which comes back beside it, or else in the error.
    pub(crate) fn scratch_for<T: Pod, H: HostBuffer<T>>(&self, host: H) -> Result<(Buffer<T>, H)> {
        match self.scratch(host.elements().len()) {
            Ok(buffer) => Ok((buffer, host)),
            Err(mut error) => {
                error.give_back(Discarded::new(host));
                Err(error)
            }
        }
    }
}
