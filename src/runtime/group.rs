//! The streams of one opening of a device, which share their settings and shut down together.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;
use std::time::Duration;

use super::batch_cache::BatchCache;
use super::unreported::DeviceErrors;
use super::{Engine, StreamState, batch};
use crate::completion::{Completion, Event};
use crate::error::{Error, Result};
use crate::runtime::reactor::Polling;

#[derive(Clone, Debug)]
pub(crate) struct QueueSettings {
    pub polling: Polling,
    pub backlog_limit: usize,
    pub callers_submit: bool,
    pub takes_shortcuts: bool,
    pub warn_after: Duration,
}

pub(crate) struct Group {
    pub engine: Arc<Engine>,
    pub unreported: Arc<DeviceErrors>,
    pub(super) settings: QueueSettings,
    pub(super) batches: [BatchCache; batch::LENGTHS.len()],
    /// Finishes, with an error, when new work starts to be refused.
    closed: Arc<Completion>,
    is_withdrawn: AtomicBool,
}

impl Group {
    pub(crate) fn new(engine: Arc<Engine>, settings: QueueSettings) -> Arc<Self> {
        Arc::new(Self {
            engine,
            unreported: Arc::default(),
            settings,
            batches: Default::default(),
            closed: Arc::new(Completion::new(None)),
            is_withdrawn: AtomicBool::new(false),
        })
    }

    pub(crate) fn warn_after(&self) -> Duration {
        self.settings.warn_after
    }

    /// Whether new work is accepted.
    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        crate::sys::check_not_forked()?;
        self.engine.health().check()?;
        self.closed.result()
    }

    /// Whether work that was accepted may still reach the driver.
    #[inline]
    pub(super) fn check_running(&self) -> Result<()> {
        self.engine.health().check()?;
        if self.is_withdrawn.load(SeqCst) {
            return Err(Error::ShutDown);
        }
        Ok(())
    }

    /// Awaits `future`, but only until the device fails or is shut down.
    pub(super) async fn while_open<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        let mut future = pin!(future);
        let ends = [self.engine.health().failure(), &self.closed];
        let mut ends = ends.map(|end| Event::new(end.clone()));
        poll_fn(|cx| {
            let poll = future.as_mut().poll(cx);
            if poll.is_pending() {
                for end in &mut ends {
                    let _: Poll<()> = Pin::new(end).poll(cx)?;
                }
            }
            poll.map(|value| self.check_open().map(|()| value))
        })
        .await
    }

    pub(crate) fn close(&self) {
        self.closed.finish(Err(Error::ShutDown));
    }

    /// Fails everything that has yet to reach the driver, as its turn comes.
    pub(crate) fn withdraw(&self) {
        self.is_withdrawn.store(true, SeqCst);
    }

    pub(crate) fn queues(&self) -> Vec<Arc<StreamState>> {
        let mut queues = self.engine.queues();
        queues.retain(|queue| std::ptr::eq(&*queue.group, self));
        queues
    }
}
