//! A place in device memory.

use std::any::Any;
use std::sync::Arc;

use crate::runtime::Engine;

/// One allocation.
pub(crate) trait Memory: Any + Send + Sync {
    fn engine(&self) -> &Arc<Engine>;

    /// Zero while a new buffer still waits for its memory.
    fn address(&self) -> usize;
}

/// It keeps its allocation valid.
#[derive(Clone)]
pub(crate) struct Location {
    pub memory: Arc<dyn Memory>,
    pub offset: usize,
}

impl Location {
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.memory.address() + self.offset
    }
}
