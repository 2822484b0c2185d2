//! Children that are created now and released later.

use std::fmt;
use std::sync::Arc;

use super::plan::{Kind, Newcomer, Prepared};
use super::token::Member;
use super::{Scope, Token};
use crate::completion::{Completion, Event};
use crate::error::{Error, Result};

/// Holds back the children that come [after](Scope::after) it, until it is released.
///
/// Those children, and all that come after them, count as called at the release. Until then, other
/// calls on their buffers go first.
///
/// They fail with [`Error::Unreleased`] if it is dropped instead, or if its scope ends first: that
/// is, the body has returned, and every child that is left waits for a latch.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let mut buffer = gpu.stream().zeros::<u32>(2).await?;
/// let seen = gpu.scope(async |s| {
///     let latch = s.latch();
///     s.after(latch.token()).fill(&mut buffer, 7);
///     let before = s.download(&buffer).await?;
///     latch.release();
///     Ok([before, s.download(&buffer).await?])
/// }).await?;
/// assert_eq!(seen, [[0, 0], [7, 7]]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[must_use = "dropping a latch fails the children that come after it"]
pub struct Latch(Token);

impl<E> Scope<'_, E> {
    /// A new latch, which belongs to this scope.
    ///
    /// See [`Latch`] for an example.
    pub fn latch(&self) -> Latch {
        let completion = Arc::new(Completion::new(None));
        let prepare = || Prepared::on_host(&completion, None);
        let member = self
            .home
            .admit(Newcomer::new(Kind::Latch), &[], prepare, None)
            .inspect_err(|refusal| completion.finish(Err(refusal.clone())));
        Latch(Token::new(Event::new(completion), member.ok()))
    }
}

impl Latch {
    /// Lets its children go. When this returns, those device children that come after no other
    /// latch have their places in their buffers' order.
    pub fn release(mut self) {
        self.open(Ok(()));
    }

    /// A token for its release.
    pub fn token(&self) -> Token {
        self.0.clone()
    }

    fn open(&mut self, result: Result<()>) {
        if let Some(Member { tree, id }) = self.0.member.take() {
            tree.change(|plan, agenda| plan.open_latch(id, result, agenda));
        }
    }
}

impl Drop for Latch {
    fn drop(&mut self) {
        self.open(Err(Error::Unreleased));
    }
}

impl From<&Latch> for Token {
    fn from(latch: &Latch) -> Self {
        latch.token()
    }
}

impl fmt::Debug for Latch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Latch").finish_non_exhaustive()
    }
}
