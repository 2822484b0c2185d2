//! Copies from the device into owned host memory.

use std::sync::Arc;

use bytemuck::Pod;

use super::copy::check_lengths;
use super::{Discarded, Stream, Transfer};
use crate::backend::abandoned;
use crate::completion::{Guarded, Op, Slot, Value};
use crate::device::SMALL_BLOCK;
use crate::error::Error;
use crate::memory::{DeviceSlice, HostBufferMut, Region, Writable};
use crate::runtime::{Command, Mode, Request, Route};
use crate::trace::Kind;

impl Stream {
    /// Copies `slice` into a new vector. [`download_into`](Self::download_into) is faster for
    /// large copies that recur, since fresh memory must first be mapped.
    ///
    /// See [`Stream`] for an example.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](Error::OutOfMemory), and [those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    pub fn download<T: Pod + Send + Sync>(&self, slice: &DeviceSlice<T>) -> Op<Vec<T>> {
        let len = slice.len();
        if slice.size_in_bytes() <= SMALL_BLOCK {
            let request = self.request_for(slice.region(), Mode::Read);
            return self.attempt(|| {
                Ok(self.enqueue_download(request?, slice.region(), bytemuck::zeroed_vec(len)))
            });
        }
        self.attempt(|| {
            let request = self.request_for(slice.region(), Mode::Read)?;
            let discard = |vector: Vec<T>| drop(Discarded::new(vector));
            let slot = Arc::new(Guarded::new(discard));
            let (held, region) = (slot.clone(), slice.region().clone());
            // Zeroing that much memory is no work for the caller's thread.
            let description = Kind::Download.moving(region.bytes());
            let queued = self.enqueue_staged(request, description, move || {
                let mut vector =
                    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory {
                        memory: "host",
                        requested: region.bytes(),
                        reason: "the system refused".to_owned(),
                        unsent: Default::default(),
                    })?;
                let address = address_of(&mut vector);
                held.set(vector);
                Ok((Route::down(&region, address), held))
            });
            Ok(self.op(queued, Value::Guarded(slot)))
        })
    }

    /// Copies `slice` into `host`, and gives that back.
    ///
    /// # Errors
    ///
    /// [`LengthMismatch`](Error::LengthMismatch), and [those of every operation](Self#errors).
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
    /// let buffer = stream.upload([1, 2]).await?;
    /// assert_eq!(stream.download_into(&buffer, [0; 2]).await?, [1, 2]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn download_into<T: Pod, H: HostBufferMut<T>>(
        &self,
        slice: &DeviceSlice<T>,
        host: H,
    ) -> Transfer<H> {
        let region = slice.region();
        let request = check_lengths(slice.len(), host.elements().len())
            .and_then(|()| self.request_for(region, Mode::Read));
        let (address, host) = (host.elements().as_ptr().addr(), Discarded::new(host));
        let download = match request {
            Ok(request) => self.enqueue_download(request, region, host),
            Err(error) => self.op(Err(error), host),
        };
        Transfer(download.settle(move |mut host, failure| {
            if abandoned::is_written(address) {
                host.forfeit();
            }
            host.settle(failure)
        }))
    }

    /// `host` is as long as `region`, which `request` declares.
    pub(super) fn enqueue_download<T: Pod, H: HostBufferMut<T>>(
        &self,
        mut request: Request<'_>,
        region: &Region,
        mut host: H,
    ) -> Op<H> {
        if region.bytes() == 0 {
            return self.op(self.enqueue(request, Command::Marker), host);
        }
        if let Some(pinned) = host.pinned_for(self.device.id().backend()) {
            let route = Route::down(region, address_of(&mut host));
            let queued = self.enqueue_pinned(request, route, pinned, host.owner_mut().as_deref());
            return self.op(queued, host);
        }

        // The future takes `host` out of the slot only when the operation is done.
        let slot = Arc::new(Slot::new(None));
        let address = address_of(slot.lock().insert(host));
        let held = slot.clone();
        let queued = match self.small_block(region.bytes()) {
            Some(block) => {
                let route = Route::down(region, block.address());
                request.hold(block);
                request.hold(held);
                // SAFETY: the request holds the slot, and so the memory at `address`.
                self.enqueue(request, unsafe { Command::forwarding_copy(route, address) })
            }
            None => {
                let route = Route::down(region, address);
                self.enqueue_staged(request, route.describe(), move || Ok((route, held)))
            }
        };
        self.op(queued, Value::Shared(slot))
    }
}

fn address_of<T>(host: &mut impl HostBufferMut<T>) -> usize {
    host.elements_mut().as_mut_ptr().expose_provenance()
}
