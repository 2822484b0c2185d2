//! The host data of a failed copy, which its error gives back.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

/// Owns host data, and can be dropped quickly on any thread.
pub(crate) trait HoldsData: Send + 'static {
    /// An `Option` of the data's type.
    fn slot(&mut self) -> &mut dyn Any;
}

/// See [`Error::take_data`](super::Error::take_data).
#[derive(Clone, Default)]
#[expect(unnameable_types, reason = "it is the type of hidden fields only")]
pub struct Unsent(pub(super) Option<Arc<Mutex<dyn HoldsData>>>);

impl fmt::Debug for Unsent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}
