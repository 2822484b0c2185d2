//! Says why some bytes are not a module for the device.

use super::Format;

/// What the bytes are instead of a module for the device, as a noun phrase.
pub(super) struct Refusal(pub String);

impl Refusal {
    pub(super) fn damaged(format: Format, flaw: impl std::fmt::Display) -> Self {
        Self(format!("{format} that is cut off or damaged ({flaw})"))
    }

    pub(super) fn made_for(format: Format, architecture: impl std::fmt::Display) -> Self {
        Self(format!("{format} for {architecture}"))
    }

    pub(super) fn inside(self, container: Format) -> Self {
        Self(format!("{container} with {}", self.0))
    }
}

impl From<Format> for Refusal {
    fn from(format: Format) -> Self {
        Self(format.to_string())
    }
}
