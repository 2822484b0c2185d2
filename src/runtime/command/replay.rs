//! A replay of a recorded graph.

use std::sync::Arc;

use crate::runtime::{Executable, GraphUser, KernelCode, Miss};

/// A recorded graph with the arguments of one replay. It keeps all that its steps refer to.
pub(crate) trait Recording: Send {
    /// Each only once.
    fn kernels(&self) -> &[Arc<KernelCode>];

    /// How many entries of the driver's queue its launch takes up.
    fn weight(&self) -> usize;

    /// # Safety
    ///
    /// `user` is the operation that it was queued as, which has found its dependencies to be met.
    unsafe fn acquire_graph(&self, user: &GraphUser<'_>) -> Result<Arc<Executable>, Miss>;

    /// For a device that has failed, but may go on with the copies that it was given.
    fn abandon_copies(&self);
}
