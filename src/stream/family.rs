//! Operations that a parent's CPU task queues.

use std::sync::Arc;

use bytemuck::Pod;

use super::Stream;
use crate::completion::Completion;
use crate::error::Result;
use crate::memory::Buffer;
use crate::runtime::{Command, Family, Pass, Request};

impl Stream {
    /// Whether an operation that is queued now may belong to a family.
    #[inline]
    pub(crate) fn may_be_in_family(&self) -> bool {
        Family::has_current() || (self.terms.as_ref()).is_some_and(|terms| terms.family.is_some())
    }

    /// A pass to the family of this thread's CPU task, or else of the one that made this handle.
    pub(crate) fn family_pass(&self) -> Option<Pass> {
        Family::pass_for_caller(self.terms.as_ref().and_then(|terms| terms.family.as_ref()))
    }

    /// See [`Buffer::unwritten`]. The pool must know of a family that only this handle carries.
    pub(super) fn unwritten<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let allocate = || Buffer::unwritten(&self.device, len);
        match self
            .may_be_in_family()
            .then(|| self.family_pass())
            .flatten()
        {
            Some(pass) => Family::within(Some(pass.family()), allocate),
            None => allocate(),
        }
    }

    #[cold]
    pub(crate) fn enqueue_with(
        &self,
        pass: Option<Pass>,
        request: Request<'_>,
        command: Command,
    ) -> Result<Arc<Completion>> {
        match pass {
            Some(pass) => pass.admit(&self.queue, request, |request| {
                self.enqueue_on_terms(request, command)
            }),
            None => self.enqueue_on_terms(request, command),
        }
    }
}
