//! Children that are created now and released later.

use std::fmt;
use std::sync::Arc;

use super::scheduler::NodeRef;
use super::task_graph::{HostStarter, Kind, NewNode};
use super::{Scope, Token};
use crate::completion::{Completion, Event};
use crate::error::{Error, Result};

/// Holds back the children that come [after](Scope::after) it, until it is released.
///
/// Those children, and all that come after them, take their place in their buffers' order at the
/// release. Until then, other calls on the same buffers go first.
///
/// They fail with [`Error::Unreleased`] if the latch is dropped without being released. They also
/// do if the scope's body has returned, and every child that is left waits for a latch.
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
        let mut starter = HostStarter::new(&completion, None);
        let node = self
            .state
            .add(NewNode::new(Kind::Latch), &[], &mut starter)
            .inspect_err(|refusal| completion.finish(Err(refusal.clone())));
        Latch(Token::new(Event::new(completion), node.ok()))
    }
}

impl Latch {
    /// Lets the children that wait for it start. When this returns, the device children among them
    /// have their place in their buffers' order, unless they also wait for another latch.
    pub fn release(mut self) {
        self.end(Ok(()));
    }

    /// A token for its release.
    pub fn token(&self) -> Token {
        self.0.clone()
    }

    fn end(&mut self, result: Result<()>) {
        if let Some(NodeRef { scheduler, id }) = self.0.node.take() {
            scheduler.change(|graph, work| graph.end_latch(id, result, work));
        }
    }
}

impl Drop for Latch {
    fn drop(&mut self) {
        self.end(Err(Error::Unreleased));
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
