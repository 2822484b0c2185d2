//! The Rust side of a CPU task.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytemuck::{CheckedBitPattern, NoUninit};
use futures_util::future::BoxFuture;
use pin_project::pin_project;

use crate::compile::Parameter;
use crate::error::Result;
use crate::kernel::{Function, Signature};
use crate::routine::guarded;
use crate::trace::CpuTask;

pub(super) type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// The tuple that a CPU task gets, such as `(u32, f32)`: up to 16 numbers, `bool`s or other types
/// that are [`NoUninit`] and [`CheckedBitPattern`], as every [`Pod`](bytemuck::Pod) type is. The
/// trait is sealed. See [`Parent::with_closure`](crate::Parent::with_closure) for an example.
#[expect(private_bounds, reason = "it seals the trait")]
pub trait Values: Signature + FromRecord {}

pub(super) trait FromRecord: Sized {
    fn read(reader: Reader<'_>) -> Option<Self>;
}

/// Takes a record's arguments apart.
pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    remaining: &'a [Parameter],
}

impl Reader<'_> {
    fn next<T: CheckedBitPattern>(&mut self) -> Option<T> {
        let Parameter { offset, size, .. } = *self.remaining.split_off_first()?;
        bytemuck::checked::try_pod_read_unaligned(&self.bytes[offset..][..size]).ok()
    }
}

macro_rules! values {
    () => {
        impl Values for () {}

        impl FromRecord for () {
            fn read(_: Reader<'_>) -> Option<Self> {
                Some(())
            }
        }
    };
    ($first:ident $($other:ident)*) => {
        impl<$first, $($other),*> Values for ($first, $($other,)*)
        where
            $first: NoUninit + CheckedBitPattern,
            $($other: NoUninit + CheckedBitPattern,)*
        {
        }

        impl<$first, $($other),*> FromRecord for ($first, $($other,)*)
        where
            $first: CheckedBitPattern,
            $($other: CheckedBitPattern,)*
        {
            fn read(mut reader: Reader<'_>) -> Option<Self> {
                Some((reader.next()?, $(reader.next::<$other>()?,)*))
            }
        }
        values!($($other)*);
    };
}

values!(A B C D E F G H I J K L M N O P);

/// Calls the user's code with a record's arguments. A panic in that code becomes an error.
type Call<T> = Arc<dyn Fn(&[u8]) -> T + Send + Sync>;

/// One entry for each of the catalogue's CPU tasks.
pub(super) type Handlers = Arc<Vec<Option<Handler>>>;

#[derive(Clone)]
pub(super) enum Handler {
    Closure(Call<Result<()>>),
    Async(Call<BoxFuture<'static, Result<()>>>),
}

impl Handler {
    /// `probe` has the parameters `V`.
    pub(super) fn closure<V: Values>(
        probe: Arc<Function>,
        closure: impl Fn(V) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        Self::Closure(Arc::new(move |bytes| {
            let values = read(&probe, bytes)?;
            let _task = CpuTask::spawned(&probe.name);
            guarded(&probe.name, || closure(values))
        }))
    }

    /// `probe` has the parameters `V`.
    pub(super) fn future<V: Values, F: Future<Output = Outcome> + Send + 'static>(
        probe: Arc<Function>,
        start: impl Fn(V) -> F + Send + Sync + 'static,
    ) -> Self {
        Self::Async(Arc::new(move |bytes| {
            let mut future = None;
            let started = read(&probe, bytes).and_then(|values| {
                guarded(&probe.name, || {
                    future = Some(start(values));
                    Ok(())
                })
            });
            let probe = probe.clone();
            Box::pin(async move {
                let Some(future) = future else { return started };
                let _task = CpuTask::spawned(&probe.name);
                let name = &probe.name;
                CatchFailure { name, future }.await
            })
        }))
    }
}

fn read<V: Values>(probe: &Function, bytes: &[u8]) -> Result<V> {
    let remaining = probe.parameters();
    V::read(Reader { bytes, remaining }).ok_or_else(|| {
        probe.signature_error("it was spawned with bits that are no value of the Rust type".into())
    })
}

/// Turns the error or panic of the async CPU task `name` into the library's error.
#[pin_project]
struct CatchFailure<'a, F> {
    name: &'a str,
    #[pin]
    future: F,
}

impl<F: Future<Output = Outcome>> Future for CatchFailure<'_, F> {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let this = self.project();
        let mut poll = Poll::Pending;
        guarded(this.name, || {
            poll = this.future.poll(cx)?.map(Ok);
            Ok(())
        })?;
        poll
    }
}
