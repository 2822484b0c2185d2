//! Whether a device has failed.
//!
//! Any thread can report a failure, but only the reactor publishes it, since it alone knows which
//! kernels were in flight. In between, no operation is retired.

use std::sync::{Arc, OnceLock};

use crate::backend::{Context, DeviceId, Quirk};
use crate::completion::{Completion, Stage};
use crate::error::{Error, Result};

pub(crate) struct Health {
    reported: OnceLock<Error>,
    published: Arc<Completion>,
}

impl Health {
    pub(super) fn new() -> Self {
        Self {
            reported: OnceLock::new(),
            published: Arc::new(Completion::new(None)),
        }
    }

    /// The published failure, if any.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.published.result()
    }

    /// Finishes, with the error, when the device fails.
    pub(crate) fn failure(&self) -> &Arc<Completion> {
        &self.published
    }

    /// Whether a failure is known, published or not.
    #[inline]
    pub(crate) fn is_failing(&self) -> bool {
        self.reported.get().is_some()
    }

    /// Whether the device has failed in a way that leaves its copies running: it could only no
    /// longer be asked about them, or its faults do not stop them.
    #[inline]
    pub(crate) fn may_still_copy(&self, device: &Context) -> bool {
        let stops_copies = |error: &Error| {
            matches!(error, Error::DeviceFault { .. }) && !device.has(Quirk::CopiesOutliveFaults)
        };
        self.reported
            .get()
            .is_some_and(|error| !stops_copies(error))
    }

    pub(super) fn report(&self, error: Error) {
        self.reported.get_or_init(|| error);
    }

    /// Publishes a reported failure, once.
    pub(super) fn publish(&self, id: DeviceId, kernels_in_flight: impl FnOnce() -> Vec<String>) {
        let Some(reported) = self.reported.get() else {
            return;
        };
        if self.published.has_reached(Stage::Done) {
            return;
        }
        let mut error = reported.clone().into_fault();
        if let Error::DeviceFault {
            device, kernels, ..
        } = &mut error
        {
            *device = id.to_string();
            kernels.extend(kernels_in_flight());
            kernels.sort();
            kernels.dedup();
            tracing::error!(%error);
        }
        self.published.finish(Err(error));
    }
}
