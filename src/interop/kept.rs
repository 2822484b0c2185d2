//! A value of the user's whose destructor may call the driver.

use std::sync::Arc;

use crate::runtime::Engine;

/// Dropping it is quick on any thread: see [`Engine::release`].
pub(super) struct Kept<T: Send + 'static> {
    value: Option<T>,
    engine: Arc<Engine>,
    was_lent: bool,
}

impl<T: Send + 'static> Kept<T> {
    pub(super) fn new(engine: &Arc<Engine>, value: T) -> Self {
        Self {
            value: Some(value),
            engine: engine.clone(),
            was_lent: false,
        }
    }

    /// From now on, the device may be using what the value owns.
    pub(super) fn lend(&mut self) -> &mut T {
        self.was_lent = true;
        self.value.as_mut().expect("only `drop` takes it")
    }
}

impl<T: Send + 'static> Drop for Kept<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            self.engine.release(value, self.was_lent);
        }
    }
}
