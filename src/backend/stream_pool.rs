//! The driver streams that nobody has leased, and the queue of those who wait for one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Backend, Context, Priority, Quirk, RawStream};
use crate::error::Result;
use crate::sys::Workers;

const PRIORITIES: [Priority; 3] = [Priority::Low, Priority::Normal, Priority::High];
/// How many idle streams of each priority are kept, where the driver can create one at any time.
const MAX_IDLE: usize = 256;

/// How many streams are created at the start, where creating one later can wait for running
/// kernels.
pub(super) fn initial_streams(priority: Priority) -> usize {
    if priority == Priority::High { 32 } else { 256 }
}

/// Gets a stream, or nothing if it should ask again. Must be quick.
type Waiter = Box<dyn FnOnce(Option<RawStream>) + Send>;

/// The answer to a [request](StreamPool::request).
pub(crate) enum Offer {
    Idle(RawStream),
    /// The caller may create a stream, and that will wait for no kernel.
    Create,
    /// The waiter was queued. If it `is_first`, the caller must have a thread watch the
    /// [shortage](StreamPool::shortage).
    Wait {
        is_first: bool,
    },
}

pub(crate) struct Shortage {
    pub waiters: usize,
    /// How many streams have been given back so far.
    pub returns: u64,
}

pub(crate) struct StreamPool {
    context: Arc<Context>,
    is_limited: bool,
    by_priority: [PriorityGroup; PRIORITIES.len()],
    destroyer: Workers,
}

#[derive(Default)]
struct PriorityGroup {
    state: Mutex<State>,
    is_scarce: AtomicBool,
}

#[derive(Default)]
struct State {
    /// Empty while anybody waits.
    idle: Vec<RawStream>,
    /// How many more may be created on request.
    allowance: usize,
    waiters: VecDeque<Waiter>,
    returns: u64,
    is_watched: bool,
}

impl StreamPool {
    /// Stalling.
    pub(crate) fn new(context: Arc<Context>) -> Result<Self> {
        let pool = Self {
            is_limited: context.has(Quirk::NewStreamsWaitForKernels),
            context,
            by_priority: Default::default(),
            destroyer: Workers::on_demand("hip-destroy", 1),
        };
        for priority in PRIORITIES.into_iter().filter(|&p| pool.group_of(p) == p) {
            let count = initial_streams(priority);
            if pool.context.info().id.backend() == Backend::Cuda {
                // Creates them now, before any kernel runs.
                let driver = pool.context.enter()?;
                for _ in 0..count {
                    pool.give_back(priority, driver.create_stream(priority)?);
                }
            } else {
                let allowance = if pool.is_limited { count } else { usize::MAX };
                pool.change(priority, |state| state.allowance = allowance);
            }
        }
        Ok(pool)
    }

    /// Whether less than a quarter of the initial streams is idle.
    #[inline]
    pub(crate) fn is_scarce(&self, priority: Priority) -> bool {
        let group = &self.by_priority[self.group_of(priority) as usize];
        group.is_scarce.load(Relaxed)
    }

    pub(crate) fn take(&self, priority: Priority) -> Option<RawStream> {
        self.change(priority, |state| state.idle.pop())
    }

    /// `waiter` is called once if the answer is to wait, and otherwise never.
    pub(crate) fn request(
        &self,
        priority: Priority,
        waiter: impl FnOnce(Option<RawStream>) + Send + 'static,
    ) -> Offer {
        let mut waiter = Some(Box::new(waiter) as Waiter);
        self.change(priority, |state| {
            if let Some(stream) = state.idle.pop() {
                return Offer::Idle(stream);
            }
            if state.allowance > 0 {
                state.allowance -= 1;
                return Offer::Create;
            }
            state.waiters.extend(waiter.take());
            let is_first = !std::mem::replace(&mut state.is_watched, true);
            Offer::Wait { is_first }
        })
    }

    /// Takes back a stream that has no pending work. No in-flight queue may be locked.
    pub(crate) fn give_back(&self, priority: Priority, stream: RawStream) {
        if crate::sys::is_forked() {
            return;
        }
        let (waiter, is_kept) = self.change(priority, |state| {
            state.returns += 1;
            let waiter = state.waiters.pop_front();
            let is_kept = waiter.is_none() && (self.is_limited || state.idle.len() < MAX_IDLE);
            state.idle.extend(is_kept.then_some(stream));
            (waiter, is_kept)
        });
        match waiter {
            Some(waiter) => waiter(Some(stream)),
            None if is_kept => {}
            None => self.destroy(stream),
        }
    }

    /// For the thread that watches the shortage, which must stop once it gets `None`.
    pub(crate) fn shortage(&self, priority: Priority) -> Option<Shortage> {
        self.change(priority, |state| {
            let (waiters, returns) = (state.waiters.len(), state.returns);
            state.is_watched = waiters > 0;
            state.is_watched.then_some(Shortage { waiters, returns })
        })
    }

    /// Ends the watch. The waiters then create streams of their own, and so get any error
    /// themselves.
    pub(crate) fn dismiss_waiters(&self, priority: Priority) {
        let waiters = self.change(priority, |state| {
            state.is_watched = false;
            state.allowance += state.waiters.len();
            std::mem::take(&mut state.waiters)
        });
        waiters.into_iter().for_each(|waiter| waiter(None));
    }

    fn change<R>(&self, priority: Priority, change: impl FnOnce(&mut State) -> R) -> R {
        let group = &self.by_priority[self.group_of(priority) as usize];
        let state = &mut *group.state.lock();
        let result = change(state);
        let left = state.idle.len().saturating_add(state.allowance);
        (group.is_scarce).store(left < initial_streams(priority) / 4, Relaxed);
        result
    }

    /// CUDA has no priority below its default, so `Low` and `Normal` share their streams there.
    #[inline]
    fn group_of(&self, priority: Priority) -> Priority {
        match self.context.info().id.backend() {
            Backend::Cuda => priority.max(Priority::Normal),
            Backend::Hip | Backend::Cpu => priority,
        }
    }

    fn destroy(&self, stream: RawStream) {
        let context = self.context.clone();
        self.destroyer.run(move || {
            let Ok(driver) = context.enter() else { return };
            // SAFETY: the stream is idle, and this is its only handle.
            unsafe { driver.destroy_stream(stream) };
        });
    }
}

impl Drop for StreamPool {
    fn drop(&mut self) {
        for group in std::mem::take(&mut self.by_priority) {
            let idle = group.state.into_inner().idle;
            idle.into_iter().for_each(|stream| self.destroy(stream));
        }
    }
}
