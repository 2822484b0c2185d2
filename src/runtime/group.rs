//! The streams of one opening of a device, which share their settings and shut down together.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project::pin_project;

use super::automatic::LONGEST_RUN;
use super::unreported::DeviceErrors;
use super::{Engine, Polling};
use crate::backend::Backend;
use crate::completion::{Completion, Event};
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct QueueSettings {
    pub polling: Polling,
    pub backlog_limit: usize,
    pub callers_submit: bool,
    /// Absent unless the user has chosen.
    pub launches_as_graphs: Option<bool>,
    pub warn_after: Duration,
}

pub(crate) struct Group {
    pub engine: Arc<Engine>,
    pub unreported: Arc<DeviceErrors>,
    pub(super) settings: QueueSettings,
    /// Whether detached operations gather, to leave as automatic graphs.
    pub(super) gathers: bool,
    /// Finishes, with an error, when new work starts to be refused.
    closed: Arc<Completion>,
    is_withdrawn: AtomicBool,
}

impl Group {
    pub(crate) fn new(engine: Arc<Engine>, settings: QueueSettings) -> Arc<Self> {
        // HIP's graphs have known faults, and ours have not run on its hardware.
        let is_proven = engine.info().id.backend() != Backend::Hip;
        Arc::new(Self {
            // Operations that gather must not be what fills a backlog.
            gathers: settings.launches_as_graphs.unwrap_or(is_proven)
                && settings.backlog_limit >= 4 * LONGEST_RUN,
            engine,
            unreported: Arc::default(),
            settings,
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
    pub(super) fn while_open<F: Future>(&self, future: F) -> WhileOpen<'_, F> {
        let ends = [self.engine.health().failure(), &self.closed];
        WhileOpen {
            future,
            ends: ends.map(|end| Event::new(end.clone())),
            group: self,
        }
    }

    pub(crate) fn close(&self) {
        self.closed.finish(Err(Error::ShutDown));
    }

    /// Fails everything that has yet to reach the driver, as its stream reaches it.
    pub(crate) fn withdraw(&self) {
        self.is_withdrawn.store(true, SeqCst);
    }
}

#[pin_project]
pub(super) struct WhileOpen<'a, F> {
    #[pin]
    future: F,
    /// Each resolves only with an error.
    ends: [Event; 2],
    group: &'a Group,
}

impl<F: Future> Future for WhileOpen<'_, F> {
    type Output = Result<F::Output>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(value) = this.future.poll(cx) {
            return Poll::Ready(this.group.check_open().map(|()| value));
        }
        for end in this.ends {
            let _: Poll<()> = Pin::new(end).poll(cx)?;
        }
        Poll::Pending
    }
}
