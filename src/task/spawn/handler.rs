//! The Rust side of a CPU task.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use bytemuck::{CheckedBitPattern, NoUninit};
use futures_util::future::BoxFuture;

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

/// Takes a record's arguments. It does not unwind from the user's code.
type Call<T> = Arc<dyn Fn(&[u8]) -> T + Send + Sync>;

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
                run_guarded(&probe.name, std::pin::pin!(future)).await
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

async fn run_guarded(
    name: &str,
    mut future: Pin<&mut impl Future<Output = Outcome>>,
) -> Result<()> {
    poll_fn(|cx| {
        let mut is_pending = false;
        let result = guarded(name, || match future.as_mut().poll(cx) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => {
                is_pending = true;
                Ok(())
            }
        });
        if is_pending {
            Poll::Pending
        } else {
            Poll::Ready(result)
        }
    })
    .await
}
