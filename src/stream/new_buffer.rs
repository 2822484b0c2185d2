//! An upload into a new buffer, which keeps its host data only for as long as it may fail.

use std::marker::PhantomData;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use bytemuck::Pod;
use parking_lot::Mutex;

use super::{Discarded, Stream};
use crate::completion::{Completion, Op};
use crate::device::Owner;
use crate::error::Error;
use crate::memory::{Buffer, HostBuffer, Readable};
use crate::runtime::Mode;
use crate::sys;

pub(crate) struct Upload<T, H: Send + 'static> {
    data: Data<T, H>,
    /// Of bytes, since `T` need not be `Send`. Absent until it is queued.
    buffer: Option<Buffer<u8>>,
}

enum Data<T, H: Send + 'static> {
    Unsent(Discarded<H>),
    Queued(Arc<Mutex<Queued<T, H>>>),
}

struct Queued<T, H: Send + 'static> {
    /// Only a handle on the data, for as long as the copy has that.
    copy: Op<Discarded<H>>,
    /// Pinned data from the start, and any other after a failure.
    host: Option<Discarded<H>>,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod, H: HostBuffer<T>> Upload<T, H> {
    pub(crate) fn new(host: H) -> Self {
        Self::unsent(Discarded::new(host))
    }

    fn unsent(host: Discarded<H>) -> Self {
        let data = Data::Unsent(host);
        Self { data, buffer: None }
    }

    pub(crate) fn queue(self, stream: &Stream) -> Op<Self> {
        let Data::Unsent(host) = self.data else {
            unreachable!("an upload is queued once");
        };
        let buffer =
            sys::check_not_forked().and_then(|()| stream.unwritten::<T>(host.elements().len()));
        let buffer = match buffer {
            Ok(buffer) => buffer.retype(),
            Err(error) => return stream.op(Err(error), Self::unsent(host)),
        };
        let is_pinned = host.pinned_for(stream.device.id().backend()).is_some();
        let mut upload = match stream.request_for(buffer.region(), Mode::Overwrite) {
            Ok(request) => stream.enqueue_host_copy(request, buffer.region(), host),
            Err(error) => return stream.op(Err(error), Self::unsent(host)),
        };
        let mut copy = upload.split_off_value();
        // The copy holds pinned memory by itself, and an allocation may wait for it to finish.
        let mut host = is_pinned.then(|| copy.take_value()).flatten();
        if let Some(owner) = host.as_mut().and_then(Readable::owner_mut)
            && !copy.is_finished()
        {
            owner.suspend();
        }
        let element = PhantomData;
        let queued = Arc::new(Mutex::new(Queued {
            copy,
            host,
            element,
        }));
        OnEnd::watch(upload.completion(), Arc::downgrade(&queued));
        upload.with_value(Self {
            data: Data::Queued(queued),
            buffer: Some(buffer),
        })
    }

    /// For [`Op::settle`].
    pub(crate) fn settle(self, failure: Option<&mut Error>) -> Option<Buffer<T>> {
        let host = match self.data {
            Data::Unsent(host) => Some(host),
            // The copy may not have ended, and the lock may be held for good.
            Data::Queued(_) if sys::is_forked() => None,
            Data::Queued(queued) => queued.lock().conclude().take(),
        };
        let Some(error) = failure else {
            return self.buffer.map(Buffer::retype);
        };
        host.into_iter().for_each(|host| error.give_back(host));
        None
    }
}

impl<T, H: HostBuffer<T>> Queued<T, H> {
    /// Drops the data, unless the copy, which is done, has failed. That happens under the lock, so
    /// whoever comes second finds an `Arc` unshared too.
    fn conclude(&mut self) -> &mut Option<Discarded<H>> {
        let has_failed = self.copy.completion().result().is_err();
        let mut host = self.host.take().or_else(|| self.copy.take_value());
        self.host = host.take_if(|host| has_failed && host.owner_mut().is_none_or(Owner::resume));
        &mut self.host
    }
}

/// Concludes an upload whose future is held but not polled.
struct OnEnd<T, H: Send + 'static>(Weak<Mutex<Queued<T, H>>>);

impl<T: 'static, H: HostBuffer<T>> OnEnd<T, H> {
    fn watch(copy: &Completion, queued: Weak<Mutex<Queued<T, H>>>) {
        let on_end = Arc::new(Self(queued));
        if !copy.follow(Waker::from(on_end.clone())) {
            on_end.wake();
        }
    }
}

impl<T, H: HostBuffer<T>> Wake for OnEnd<T, H> {
    fn wake(self: Arc<Self>) {
        if let Some(queued) = self.0.upgrade() {
            queued.lock().conclude();
        }
    }
}
