//! Operations that a parent's CPU task queues.

use std::sync::Arc;

use bytemuck::Pod;

use super::Stream;
use crate::completion::Completion;
use crate::error::Result;
use crate::memory::Buffer;
use crate::runtime::{Command, EnterGuard, NestedWork, Request};

impl Stream {
    /// Whether an operation that is queued now may be nested work.
    #[inline]
    pub(crate) fn may_be_nested(&self) -> bool {
        NestedWork::has_current()
            || (self.modifiers.as_ref()).is_some_and(|modifiers| modifiers.nested.is_some())
    }

    /// Enters the nested work of this thread's CPU task, or of the one that made this handle.
    pub(crate) fn enter_nested(&self) -> Option<EnterGuard> {
        NestedWork::enter_for_caller(
            self.modifiers
                .as_ref()
                .and_then(|modifiers| modifiers.nested.as_ref()),
        )
    }

    /// See [`Buffer::unwritten`]. The pool must know of nested work that only this handle carries.
    pub(super) fn unwritten<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let allocate = || Buffer::unwritten(&self.device, len);
        match self.may_be_nested().then(|| self.enter_nested()).flatten() {
            Some(guard) => NestedWork::within(Some(guard.nested()), allocate),
            None => allocate(),
        }
    }

    #[cold]
    pub(crate) fn enqueue_with(
        &self,
        guard: Option<EnterGuard>,
        request: Request<'_>,
        command: Command,
    ) -> Result<Arc<Completion>> {
        let enqueue =
            |mut request: Request<'_>| self.enqueue_with_modifiers(&mut request, || command);
        match guard {
            Some(guard) => guard.admit(&self.queue, request, enqueue),
            None => enqueue(request),
        }
    }
}
