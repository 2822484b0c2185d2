//! A user's closure, and how it is bound to one call's arguments.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::completion::Interrupted;
use crate::error::{ClosureError, Error, Result};
use crate::kernel::{Gatherer, Lender, Signature};
use crate::memory::Use;
use crate::runtime::Request;
use crate::sys;

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// A closure with its values, which lacks only its slices. It does not unwind from the closure.
pub(super) type Body = Box<dyn FnOnce(Lender<'_>) -> Result<()> + Send>;

pub(super) struct Closure<S: Signature> {
    pub routine: Arc<str>,
    call: Box<dyn Fn(S::Values) -> Body + Send + Sync>,
}

/// One call's by-value arguments.
struct Values<S: Signature>(S::Values);

// SAFETY: the traits are sealed, and each value is `()`, a `bool`, or of the type that `S` lists.
unsafe impl<S: Signature + Send> Send for Values<S> {}

impl<S: Signature> Values<S> {
    fn lend<'a>(self, mut lender: Lender<'a>) -> S::HostArgs<'a> {
        S::lend(self.0, &mut lender)
    }
}

impl<S: Signature> Closure<S> {
    pub(super) fn new(
        routine: Arc<str>,
        closure: impl for<'a> Fn(S::HostArgs<'a>) -> Outcome + Send + Sync + 'static,
    ) -> Self
    where
        S: Send,
    {
        let shared = Arc::new((routine.clone(), closure));
        let call = Box::new(move |values| -> Body {
            let (shared, values) = (shared.clone(), Values::<S>(values));
            Box::new(move |lender| {
                let (routine, closure) = &*shared;
                guarded(routine, || closure(values.lend(lender)))
            })
        });
        Self { routine, call }
    }

    /// Checks a call. No slice that comes back overlaps another, unless both are only read.
    pub(super) fn bind(&self, arguments: S::Args<'_>) -> Result<(Body, Vec<Use>)> {
        let mut gatherer = Gatherer(Vec::new());
        let values = S::gather(arguments, &mut gatherer);
        check_disjoint(&gatherer.0)?;
        Ok(((self.call)(values), gatherer.0))
    }
}

fn check_disjoint(uses: &[Use]) -> Result<()> {
    let mut request = Request::default();
    let mut accesses = uses.iter().filter_map(Use::access);
    accesses.try_for_each(|access| request.argument(access))
}

pub(crate) fn guarded(routine: &str, run: impl FnOnce() -> Outcome) -> Result<()> {
    // Whatever it leaves half written is poisoned.
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(())) => Ok(()),
        Ok(Err(cause)) => Err(Error::ClosureFailed {
            routine: routine.to_owned(),
            cause: ClosureError::new(cause, sys::drop_elsewhere),
        }),
        Err(payload) if payload.is::<Interrupted>() => Err(Error::Cycle),
        Err(payload) => Err(Error::ClosurePanicked {
            routine: routine.to_owned(),
            message: message_of(&*payload).to_owned(),
        }),
    }
}

pub(crate) fn message_of(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let literal = payload.downcast_ref::<&str>().copied();
    formatted.or(literal).unwrap_or("no message")
}
