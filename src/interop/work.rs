//! The job of calls that may block or stall, and whose resources the library cannot see.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::kept::Kept;
use crate::backend::{Bound, RawStream};
use crate::completion::{Completion, Guarded, Value};
use crate::error::Result;
use crate::memory::Use;
use crate::runtime::{Engine, Request, Work, renew_exit_handler_once_for};
use crate::stream::Stream;
use crate::trace::{Description, Kind};

/// A guess at the entries that one call adds to the driver's queue. A stream's window then takes
/// about 30 calls, and the queue has room even if each adds twice as many.
const WEIGHT: usize = 16;

/// Puts work on the stream that it is given. It is called once at most.
pub(super) trait Calls<T>:
    FnMut(&Bound<'_>, RawStream) -> Result<T> + Send + 'static
{
}

impl<T, F: FnMut(&Bound<'_>, RawStream) -> Result<T> + Send + 'static> Calls<T> for F {}

pub(super) struct ForeignWork<T, F: Calls<T>> {
    calls: Kept<F>,
    output: Arc<Guarded<T>>,
    pub ignores_limit: bool,
}

impl<T: Send + 'static, F: Calls<T>> ForeignWork<T, F> {
    /// The work, and the value for its future.
    pub(super) fn new(engine: &Arc<Engine>, calls: F) -> (Self, Value<T>) {
        let calls = Kept::new(engine, calls);
        let engine = engine.clone();
        let output = Arc::new(Guarded::new(move |value| engine.release(value, true)));
        let work = Self {
            calls,
            output: output.clone(),
            ignores_limit: false,
        };
        (work, Value::Guarded(output))
    }

    pub(super) fn enqueue(self, stream: &Stream, uses: &[Use]) -> Result<Arc<Completion>> {
        let mut request = Request::default();
        for used in uses {
            (stream.device().engine()).check_owns("buffer", used.region.engine())?;
            used.declare(&mut request);
        }
        request.on_foreign_thread();
        stream.enqueue(request, self)
    }

    /// Like `enqueue`, for work that neither its future nor a scope may withdraw.
    pub(super) fn commit(self, stream: &Stream, uses: &[Use]) -> Result<Arc<Completion>> {
        let completion = self.enqueue(stream, uses)?;
        completion.commit();
        Ok(completion)
    }
}

impl<T: Send + 'static, F: Calls<T>> Work for ForeignWork<T, F> {
    fn describe(&self) -> Description {
        Kind::Foreign.into()
    }

    unsafe fn submit(&mut self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        let outcome = self.calls.lend()(driver, stream).map(|value| self.output.set(value));
        renew_exit_handler_once_for::<F>();
        // Another library may have left its own device current. `driver` undoes this binding too.
        outcome.and(driver.bind().map(drop))
    }

    fn weight(&self) -> usize {
        WEIGHT
    }

    fn name_kernels(&self, names: &mut BTreeSet<String>) {
        names.insert("foreign work".to_owned());
    }

    fn ignores_limit(&self) -> bool {
        self.ignores_limit
    }
}
