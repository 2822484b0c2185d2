//! Reuses the completions that nothing refers to any more.

use std::sync::Arc;

use crate::completion::{Completion, Position};

crate::sys::recycler!(SPARE: Arc<Completion>, magazines: 16);

#[inline]
pub(super) fn take(position: Position) -> Arc<Completion> {
    let Some(mut spare) = SPARE.take() else {
        return Arc::new(Completion::new(Some(position)));
    };
    Arc::get_mut(&mut spare).expect("it is unshared").position = Some(position);
    spare
}

/// Like `drop`, but keeps the allocation if this is the last reference.
#[inline]
pub(super) fn give(mut completion: Arc<Completion>) {
    // The count is cheaper to look at, and most are still shared.
    if Arc::strong_count(&completion) == 1
        && let Some(unshared) = Arc::get_mut(&mut completion)
    {
        *unshared = Completion::new(None);
        SPARE.give(completion);
    }
}
