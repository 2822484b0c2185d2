//! A graph's draft, which its seats may look at for as long as the graph exists.

use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::draft::Draft;
use crate::sys;

/// Dropping it drops the draft at once, whoever has a link.
pub(super) struct SharedDraft(DraftLink);

#[derive(Clone)]
pub(super) struct DraftLink(Arc<Mutex<Option<Draft>>>);

impl SharedDraft {
    pub(super) fn new(draft: Draft) -> Self {
        Self(DraftLink(Arc::new(Mutex::new(Some(draft)))))
    }

    pub(super) fn link(&self) -> DraftLink {
        self.0.clone()
    }

    pub(super) fn lock(&self) -> MappedMutexGuard<'_, Draft> {
        self.0.lock().expect("only `drop` takes the draft")
    }
}

impl DraftLink {
    pub(super) fn lock(&self) -> Option<MappedMutexGuard<'_, Draft>> {
        MutexGuard::try_map(self.0.lock(), Option::as_mut).ok()
    }
}

impl Drop for SharedDraft {
    fn drop(&mut self) {
        if !sys::is_forked() {
            let draft = self.0.0.lock().take();
            drop(draft);
        }
    }
}
