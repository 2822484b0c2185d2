//! The settings of one scope.

use crate::error::{Error, Result};

/// As many as NVIDIA's driver gives hardware queues to.
pub(super) const DEFAULT_STREAMS: usize = 8;

/// How a scope runs its children: by default unordered, and with no limit.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let log = &std::sync::Mutex::new(Vec::new());
/// let options = async_hip::ScopeOptions::new().ordered().limit(2).streams(1);
/// gpu.scope_with(options, async |s| {
///     for step in 1..=3 {
///         s.ready().await?;
///         s.spawn(async move { Ok(log.lock().unwrap().push(step)) });
///     }
///     Ok(())
/// }).await?;
/// assert_eq!(*log.lock().unwrap(), [1, 2, 3]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScopeOptions {
    pub(super) is_ordered: bool,
    pub(super) limit: Option<usize>,
    pub(super) streams: Option<usize>,
}

impl ScopeOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes each child come [after](crate::Scope::after) the one that was added before it.
    ///
    /// If a child adds another child, the new one comes after it too. So the first child gets
    /// [`Error::Cycle`] if it awaits the new one. For steps within a child, use a
    /// [nested scope](crate::Scope::scope).
    pub fn ordered(mut self) -> Self {
        self.is_ordered = true;
        self
    }

    /// Makes [`Scope::ready`](crate::Scope::ready) wait while this many children are unfinished.
    /// A nested scope counts as one.
    ///
    /// The limit also works like a semaphore, even without `ready`: a CPU child or a nested scope
    /// needs one of this many permits in order to run. Device children need none, since they must
    /// keep the order of the calls.
    ///
    /// A child keeps its permit while it waits. So a child that waits for a sibling, say on a
    /// channel, can deadlock. There are two exceptions, which can take a scope over its limit:
    ///
    /// - Once a child has awaited a sibling or `ready`, the children that it adds can run on its
    ///   permit, one at a time.
    /// - A nested scope releases its permit once one of its children comes after a latch, a scope
    ///   or an unstarted child outside it.
    pub fn limit(mut self, children: usize) -> Self {
        self.limit = Some(children);
        self
    }

    /// Sets how many streams its children are spread over, for each device and priority. The
    /// default is 8. By default, a nested scope shares its parent's streams.
    pub fn streams(mut self, streams: usize) -> Self {
        self.streams = Some(streams);
        self
    }

    pub(super) fn check(&self) -> Result<()> {
        for (what, value) in [("limit", self.limit), ("streams", self.streams)] {
            if value == Some(0) {
                return Err(Error::InvalidSetting {
                    what,
                    value: "0".to_owned(),
                    expected: "1 or more",
                });
            }
        }
        Ok(())
    }
}
