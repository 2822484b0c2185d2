//! Waiting for a stream or an event that somebody else owns.
//!
//! One of our streams waits for it, so the reactor only ever queries our own events: on HIP, a
//! query blocks while the event's owner synchronizes on it. Recording and waiting can block too.

use std::mem::ManuallyDrop;

use super::work::ForeignWork;
use super::{RawEvent, RawStream};
use crate::backend::{self, Bound};
use crate::completion::Op;
use crate::error::Result;
use crate::stream::Stream;

impl Stream {
    /// Waits for another library's stream, keeps `keep` alive until then, and gives it back. Later
    /// operations on this stream wait too, on the device.
    ///
    /// It covers all the work that `foreign` has at this call. The mark is set only when the
    /// stream reaches the operation, so work that is added until then is covered too, and must not wait
    /// for this stream's later operations. For an exact point, use
    /// [an event](Self::wait_for_foreign_event).
    ///
    /// `keep` is never dropped while that work may be running. If the wait fails, nothing tells
    /// when the work ends, and **`keep` is leaked**. So a full backlog does not refuse this call.
    ///
    /// # Safety
    ///
    /// `foreign` is a stream of this device (on CUDA, of its primary context) that is not
    /// capturing. It stays so until the operation has finished, even if the future is dropped:
    /// put its owner in `keep`.
    ///
    /// # Errors
    ///
    /// [`WrongDevice`](crate::Error::WrongDevice) for another backend's stream,
    /// [`InvalidHandle`](crate::Error::InvalidHandle) for the per-thread default stream,
    /// [`Driver`](crate::Error::Driver), and [those of every operation](Self#errors). Every later
    /// operation on this stream then fails with [`Poisoned`](crate::Error::Poisoned), for good:
    /// go on with a new stream.
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the wait goes on, and then `keep` is dropped on a thread of the
    /// library's. [`Op::abort`] has no effect. Only a [`Parent`](crate::Parent) that fails or is
    /// stopped withdraws a wait of its CPU tasks that its stream has not reached, and the wait then fails.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let their_stream = gpu.stream();
    /// # let raw = their_stream.raw_stream().await?;
    /// let their_input = vec![1_u8; 1024];
    /// // SAFETY: `raw` is the handle of `their_stream`, which is kept.
    /// let wait = unsafe { gpu.stream().wait_for_foreign_stream(raw, (their_stream, their_input)) };
    /// let (their_stream, their_input) = wait.await?;
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub unsafe fn wait_for_foreign_stream<K: Send + 'static>(
        &self,
        foreign: RawStream,
        keep: K,
    ) -> Op<K> {
        let foreign = foreign.for_driver(self.device().id().backend());
        self.wait_keeping(foreign, keep, |driver, own, foreign| {
            let event = driver.create_event()?;
            // SAFETY: the caller vouches for `foreign`. A wait does not need its event afterwards.
            unsafe {
                let recorded = driver.record_event(event, foreign);
                let waited = recorded.and_then(|()| driver.wait_event(own, event));
                driver.destroy_event(event);
                waited
            }
        })
    }

    /// Waits for another library's event. In all else, errors and cancelling too, it is like
    /// [`wait_for_foreign_stream`](Self::wait_for_foreign_stream). A null event is an
    /// [`InvalidHandle`](crate::Error::InvalidHandle), and one that was never recorded counts as
    /// finished.
    ///
    /// # Safety
    ///
    /// `foreign` is an event of this device. Until the operation has finished, even if the future
    /// is dropped, it is neither destroyed nor recorded again: put its owner in `keep`.
    ///
    /// ```no_run
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::open("cuda:0").await?.stream();
    /// # let their_stream = cudarc::driver::CudaContext::new(0)?.new_stream()?;
    /// use async_hip::{Backend, RawEvent};
    ///
    /// let event = their_stream.record_event(None)?;
    /// let raw = RawEvent::from_raw(Backend::Cuda, event.cu_event().cast());
    /// // SAFETY: the event is of this device, and nobody else has it.
    /// let event = unsafe { stream.wait_for_foreign_event(raw, event) }.await?;
    /// assert!(event.is_complete());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub unsafe fn wait_for_foreign_event<K: Send + 'static>(
        &self,
        foreign: RawEvent,
        keep: K,
    ) -> Op<K> {
        let foreign = foreign.for_driver(self.device().id().backend());
        // SAFETY: the caller vouches for `foreign`.
        self.wait_keeping(foreign, keep, |driver, own, foreign| unsafe {
            driver.wait_event(own, foreign)
        })
    }

    /// `keep` can be dropped only once `wait` has made this stream wait for `foreign`.
    fn wait_keeping<H: Copy + Send + 'static, K: Send + 'static>(
        &self,
        foreign: Result<H>,
        keep: K,
        wait: fn(&Bound<'_>, backend::RawStream, H) -> Result<()>,
    ) -> Op<K> {
        let mut keep = Some(ManuallyDrop::new(keep));
        let queued = foreign.and_then(|foreign| {
            let calls = move |driver: &Bound<'_>, own| {
                wait(driver, own, foreign)?;
                let keep = keep.take().expect("work is submitted once");
                Ok(ManuallyDrop::into_inner(keep))
            };
            let (mut work, value) = ForeignWork::new(self.device().engine(), calls);
            work.ignores_limit = true;
            Ok((work.commit(self, &[])?, value))
        });
        if let Err(refusal) = &queued {
            // It takes the wait's place, so that no later task joins a launch from before.
            self.poison(&[], "foreign work".to_owned(), refusal.clone());
        }
        self.queue.rely_on(queued.as_ref().map(|(wait, _)| wait));
        self.attempt(|| queued.map(|(wait, value)| self.op(Ok(wait), value)))
    }
}
