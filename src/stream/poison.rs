//! Marking what work that never ran should have written.

use super::Stream;
use crate::error::{Error, Result};
use crate::memory::Use;
use crate::runtime::{Command, Request};

impl Stream {
    /// Queues a write of `outputs` that fails with `cause`, under the name of `operation`.
    pub(crate) fn poison(&self, outputs: &[Use], operation: String, cause: Error) {
        let (cause, mut request) = (cause.without_data(), Request::default());
        outputs
            .iter()
            .for_each(|output| output.declare(&mut request));
        if let Err(error) = self.enqueue_failure(request, operation, cause) {
            tracing::debug!(%error, "the output of withdrawn work could not be poisoned");
        }
    }

    pub(super) fn enqueue_failure(
        &self,
        mut request: Request<'_>,
        name: String,
        cause: Error,
    ) -> Result<()> {
        request.ignores_limit = true;
        let failing = Command::call(Some(name), move |_, _| Err(cause.clone()));
        self.enqueue(request, failing).map(drop)
    }
}
