//! Calls that may block or stall, and whose resources the library cannot see.

use std::sync::Arc;

use parking_lot::Mutex;

use super::kept::Kept;
use crate::backend::{Bound, RawStream};
use crate::completion::{Completion, Guarded, Value};
use crate::error::Result;
use crate::memory::Use;
use crate::runtime::{
    Command, Engine, HostStep, HostStepKind, Request, renew_exit_handler_once_for,
};
use crate::stream::Stream;
use crate::trace::Kind;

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
        request.ignores_limit = self.ignores_limit;
        let engine = stream.device().engine().clone();
        let start = move |step| engine.foreign_callers.run(move || self.run(step));
        let name = Some("foreign work".to_owned());
        stream.enqueue(
            request,
            Command::host(HostStepKind::Foreign, Kind::Foreign.into(), name, start),
        )
    }

    /// Like `enqueue`, for work that neither its future nor a scope may withdraw.
    pub(super) fn commit(self, stream: &Stream, uses: &[Use]) -> Result<Arc<Completion>> {
        let completion = self.enqueue(stream, uses)?;
        completion.commit();
        Ok(completion)
    }

    fn run(self, step: HostStep) {
        let (calls, output) = (self.calls, self.output);
        // The value too may own what the device is using.
        let resources = Arc::new((Mutex::new(calls), output));
        step.finish_foreign(resources.clone(), move |driver, stream| {
            let (calls, output) = &*resources;
            let outcome = calls.lock().lend()(driver, stream).map(|value| output.set(value));
            renew_exit_handler_once_for::<F>();
            // Another library may have left its own device current. `driver` undoes this binding too.
            outcome.and(driver.bind().map(drop))
        });
    }
}
