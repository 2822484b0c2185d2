//! A module in the driver, for as long as anything can still run or touch it.

use std::sync::Arc;

use crate::backend::RawModule;
use crate::completion::Completion;
use crate::error::Error;
use crate::runtime::Engine;

/// A share in a [`Module`](super::Module). While one exists, `Module::unload` refuses.
pub(super) type ModuleRef = Arc<dyn Send + Sync>;

/// Kernels, globals and pending launches all hold it, since a driver's unload need not wait.
pub(super) struct Loaded {
    pub engine: Arc<Engine>,
    pub handle: RawModule,
    pub unloaded: Arc<Completion>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let (engine, handle) = (self.engine.clone(), self.handle);
        let mut unloaded = Unloaded(self.unloaded.clone(), Some(Error::ThreadLost));
        self.engine.unloader.run(move || {
            // SAFETY: this was the last handle, and this is the unloader.
            let result = unsafe { engine.unload(handle) };
            unloaded.set(result.err());
        });
    }
}

/// Finishes the completion when dropped, also where the unload never ran.
struct Unloaded(Arc<Completion>, Option<Error>);

impl Unloaded {
    fn set(&mut self, error: Option<Error>) {
        self.1 = error;
    }
}

impl Drop for Unloaded {
    fn drop(&mut self) {
        if !crate::sys::is_forked() {
            self.0.finish(self.1.take().map_or(Ok(()), Err));
        }
    }
}
