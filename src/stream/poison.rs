//! Marking what work that never ran should have written.

use std::collections::BTreeSet;

use super::Stream;
use crate::backend::{Bound, RawStream};
use crate::error::{Error, Result};
use crate::memory::Use;
use crate::runtime::{Request, Work};
use crate::trace::{Description, Kind};

/// Fails, and so marks what it would have written.
pub(super) struct Poison {
    /// The name of the operation that it stands for.
    pub operation: String,
    pub cause: Error,
}

impl Work for Poison {
    fn describe(&self) -> Description {
        Kind::Wait.into()
    }

    unsafe fn submit(&mut self, _: &Bound<'_>, _: RawStream) -> Result<()> {
        Err(self.cause.clone())
    }

    fn name_kernels(&self, names: &mut BTreeSet<String>) {
        names.insert(self.operation.clone());
    }

    fn ignores_limit(&self) -> bool {
        true
    }
}

impl Stream {
    pub(crate) fn poison(&self, outputs: &[Use], operation: String, cause: Error) {
        let cause = cause.without_data();
        let mut request = Request::default();
        outputs
            .iter()
            .for_each(|output| output.declare(&mut request));
        if let Err(error) = self.enqueue(request, Poison { operation, cause }) {
            tracing::debug!(%error, "the output of withdrawn work could not be poisoned");
        }
    }
}
