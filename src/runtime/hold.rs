//! How an operation keeps what the device uses.

use std::any::Any;
use std::sync::Arc;

/// Anything that must live until the device is done. Dropping it must be quick.
pub(crate) type Hold = Arc<dyn Any + Send + Sync>;
