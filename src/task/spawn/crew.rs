//! The workers on a tokio runtime that run one wave's CPU tasks.

use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tokio::runtime::Handle;
use tokio::task::{AbortHandle, coop};

use super::brood::{Calls, Catalogue};
use super::handler::Handler;
use crate::completion::{Completion, Stage};
use crate::error::{Error, Result};
use crate::runtime::Family;
use crate::sys;

/// How many of a wave's async tasks are under way at once.
const MOST_FUTURES: usize = 256;

/// One for each of the catalogue's CPU tasks.
pub(super) type Handlers = Arc<Vec<Option<Handler>>>;

/// Dropping it stops the workers, without waiting for them.
pub(super) struct Crew {
    board: Arc<Board>,
    futures: Vec<AbortHandle>,
}

/// What the workers share with the thread that waits for them.
struct Board {
    closures: List,
    futures: List,
    arguments: Vec<u8>,
    family: Arc<Family>,
    first_error: OnceLock<Error>,
    /// Finishes when the last worker has gone.
    end: Arc<Completion>,
}

#[derive(Default)]
struct List {
    calls: Vec<(usize, Range<usize>)>,
    taken: AtomicUsize,
}

impl Crew {
    pub(super) fn start(
        calls: Calls,
        catalogue: &Catalogue,
        handlers: &Handlers,
        runtime: Option<&Handle>,
        family: &Arc<Family>,
    ) -> Result<Self> {
        let (mut closures, mut futures) = (List::default(), List::default());
        for call in calls.list {
            match handlers[call.0] {
                Some(Handler::Closure(_)) => closures.calls.push(call),
                Some(Handler::Async(_)) => futures.calls.push(call),
                None => {
                    return Err(Error::NoImplementation {
                        routine: catalogue.cpu[call.0].name.clone(),
                        reason: "was given to `Parent::with_closure` or `with_async`".into(),
                    });
                }
            }
        }
        let runtime = runtime.ok_or(Error::NoRuntime)?;
        let board = Arc::new(Board {
            closures,
            futures,
            arguments: calls.arguments,
            family: family.clone(),
            first_error: OnceLock::new(),
            end: Arc::new(Completion::begun()),
        });
        let shift = Arc::new(Shift {
            board: board.clone(),
            handlers: Some(handlers.clone()),
            finished: AtomicUsize::new(0),
        });
        let mut crew = Self {
            board,
            futures: Vec::new(),
        };
        for _ in 0..crew.board.closures.calls.len().min(sys::cores()) {
            let shift = shift.clone();
            runtime.spawn_blocking(move || shift.run_closures());
        }
        for _ in 0..crew.board.futures.calls.len().min(MOST_FUTURES) {
            let worker = runtime.spawn(shift.clone().run_futures());
            crew.futures.push(worker.abort_handle());
        }
        Ok(crew)
    }

    /// Finishes when no task is running, or will run.
    pub(super) fn end(&self) -> &Arc<Completion> {
        &self.board.end
    }

    /// The first error so far.
    pub(super) fn result(&self) -> Result<()> {
        self.board.first_error.get().cloned().map_or(Ok(()), Err)
    }

    /// Starts no more tasks, and drops the async ones that are waiting.
    pub(super) fn stop(&self) {
        self.board.stop();
        self.futures.iter().for_each(AbortHandle::abort);
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if !self.board.end.has_reached(Stage::Done) {
            self.stop();
        }
    }
}

impl Board {
    fn stop(&self) {
        for list in [&self.closures, &self.futures] {
            list.taken.store(list.calls.len(), Relaxed);
        }
    }
}

/// What only the workers hold, so that it is dropped however they end.
struct Shift {
    board: Arc<Board>,
    handlers: Option<Handlers>,
    finished: AtomicUsize,
}

impl Shift {
    fn take(&self, list: &List) -> Option<(&Handler, &[u8])> {
        let (index, arguments) = list.calls.get(list.taken.fetch_add(1, Relaxed))?;
        let handler = self.handlers.as_ref()?[*index].as_ref()?;
        Some((handler, &self.board.arguments[arguments.clone()]))
    }

    fn fail(&self, error: Error) {
        self.board.stop();
        self.board.first_error.get_or_init(|| error);
    }

    fn run_closures(&self) {
        let mut finished = 0;
        self.board.family.run_task(|| {
            while let Some((Handler::Closure(call), arguments)) = self.take(&self.board.closures) {
                call(arguments).unwrap_or_else(|error| self.fail(error));
                finished += 1;
            }
        });
        self.finished.fetch_add(finished, Relaxed);
    }

    async fn run_futures(self: Arc<Self>) {
        let mut work = pin!(async {
            let mut finished = 0;
            while let Some((Handler::Async(start), arguments)) = self.take(&self.board.futures) {
                (start(arguments).await).unwrap_or_else(|error| self.fail(error));
                finished += 1;
                coop::consume_budget().await;
            }
            self.finished.fetch_add(finished, Relaxed);
        });
        poll_fn(|cx| self.board.family.run_task(|| work.as_mut().poll(cx))).await;
    }
}

impl Drop for Shift {
    fn drop(&mut self) {
        // A runtime that shuts down drops its tasks. After a stop, the reason for that comes first.
        let all = self.board.closures.calls.len() + self.board.futures.calls.len();
        if *self.finished.get_mut() < all {
            self.fail(Error::NoRuntime);
        }
        // Whoever awaits the parent may count on what the handlers captured being free.
        self.handlers = None;
        self.board.end.finish(Ok(()));
    }
}
