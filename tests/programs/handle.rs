//! The futures of all kinds of operation, behind one type.

use std::sync::Arc;

use async_hip::{Buffer, Event, Op, PinnedBuffer, Result, Transfer};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, TryFutureExt};

/// What an operation gives.
pub enum Yield {
    Nothing,
    Elements(Vec<u32>),
    Buffer(Buffer<u32>),
}

pub trait IntoYield: 'static {
    fn into_yield(self) -> Yield;
}

macro_rules! yields {
    ($($kind:ty: $value:pat => $yielded:expr,)*) => {$(
        impl IntoYield for $kind {
            fn into_yield(self) -> Yield {
                let $value = self;
                $yielded
            }
        }
    )*};
}

yields! {
    (): () => Yield::Nothing,
    Arc<[u32]>: _ => Yield::Nothing,
    Arc<PinnedBuffer<u32>>: _ => Yield::Nothing,
    Vec<u32>: host => Yield::Elements(host),
    Box<[u32]>: host => Yield::Elements(host.into()),
    PinnedBuffer<u32>: host => Yield::Elements(host.to_vec()),
    Buffer<u32>: buffer => Yield::Buffer(buffer),
}

pub type Outcome = LocalBoxFuture<'static, Result<Yield>>;

pub trait Handle {
    fn abort(&self) -> bool;
    fn event(&self) -> Event;
    fn outcome(self: Box<Self>) -> Outcome;
}

impl<T: IntoYield> Handle for Op<T> {
    fn abort(&self) -> bool {
        Op::abort(self)
    }

    fn event(&self) -> Event {
        Op::event(self)
    }

    fn outcome(self: Box<Self>) -> Outcome {
        self.map_ok(T::into_yield).boxed_local()
    }
}

impl<H: IntoYield> Handle for Transfer<H> {
    fn abort(&self) -> bool {
        Transfer::abort(self)
    }

    fn event(&self) -> Event {
        Transfer::event(self)
    }

    fn outcome(self: Box<Self>) -> Outcome {
        self.map_ok(H::into_yield).err_into().boxed_local()
    }
}
