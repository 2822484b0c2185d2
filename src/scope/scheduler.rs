//! Owns the task graph of an outermost scope, and carries out what each change to it leads to.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, Weak};
use std::task::{Wake, Waker};

use parking_lot::Mutex;

use super::cross_scope::SchedulerId;
use super::current::{self, Frame};
use super::executor::SpawnQueue;
use super::stop::InnerScope;
use super::task_graph::{
    Failure, GraphOwner, HostEffects, HostStart, NodeId, Queued, Ready, Start, TaskGraph, Worklist,
};
use crate::completion::{Completion, ErrorSink, Stage};
use crate::error::{Error, Result};
use crate::sys::{self, Callback, Workers};

static DISPOSERS: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-dispose", 8));

pub(super) struct Scheduler {
    pub id: SchedulerId,
    graph: Mutex<TaskGraph>,
    has_failed: AtomicBool,
    /// For the async children of handles that borrow nothing.
    pub spawn_queue: Arc<SpawnQueue<'static>>,
    /// The tasks of other scopes in which this one was opened, innermost first.
    pub enclosing: Arc<[Frame]>,
    /// Takes the errors that the scope cannot return.
    pub unreported: Arc<dyn ErrorSink>,
}

/// A node of some scheduler's graph. The node may be gone.
#[derive(Clone)]
pub(super) struct NodeRef {
    pub scheduler: Arc<Scheduler>,
    pub id: NodeId,
}

/// One thread's changes to a graph. Dropping it carries out everything that they lead to.
pub(super) struct Update<'a> {
    scheduler: &'a Arc<Scheduler>,
    work: Worklist,
    ready: Option<Ready>,
    unstarted: Vec<Unstarted>,
}

impl Scheduler {
    /// The scheduler of a scope that the running code opens.
    pub(super) fn new(unreported: Arc<dyn ErrorSink>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let scheduler = Arc::new_cyclic(|this: &Weak<Self>| Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            graph: Mutex::new(TaskGraph::new(this.clone())),
            has_failed: AtomicBool::new(false),
            spawn_queue: Arc::default(),
            enclosing: current::frames().into(),
            unreported,
        });
        if let Some(stop) = current::stop_signal() {
            stop.note_inner_scope(Arc::<Self>::downgrade(&scheduler));
        }
        scheduler
    }

    pub(super) fn update(self: &Arc<Self>) -> Result<Update<'_>> {
        sys::check_not_forked()?;
        Ok(Update {
            scheduler: self,
            work: Worklist::default(),
            ready: None,
            unstarted: Vec::new(),
        })
    }

    /// Makes one change, unless the process has forked.
    pub(super) fn change(self: &Arc<Self>, change: impl FnOnce(&mut TaskGraph, &mut Worklist)) {
        if let Ok(mut update) = self.update() {
            update.change(change);
        }
    }

    pub(super) fn inspect<R>(&self, look: impl FnOnce(&TaskGraph) -> R) -> Result<R> {
        sys::check_not_forked()?;
        Ok(look(&self.graph.lock()))
    }

    /// Notes that the running task, if it is this scheduler's, waits for `awaited` or for room.
    pub(super) fn note_waiting(self: &Arc<Self>, awaited: Option<NodeId>) {
        if let Some(waiter) = current::task_in(self.id) {
            self.change(|graph, work| {
                graph.note_waiting(waiter, work);
                if let Some(awaited) = awaited {
                    graph.check_await(waiter, awaited, work);
                }
            });
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Call this once the root has ended.
    pub(super) fn take_failure(&self) -> Option<Failure> {
        self.graph.lock().failure.take()
    }

    /// Ends the external node `id` when `completion` is done.
    pub(super) fn watch_external(self: &Arc<Self>, id: NodeId, completion: &Arc<Completion>) {
        let waker = Waker::from(Arc::new(ExternalEnd(self.node(id), completion.clone())));
        if !completion.wake_at(Stage::Done, &mut None, &waker) {
            waker.wake();
        }
    }

    pub(super) fn node(self: &Arc<Self>, id: NodeId) -> NodeRef {
        let scheduler = self.clone();
        NodeRef { scheduler, id }
    }
}

impl GraphOwner for Scheduler {
    fn apply(self: Arc<Self>, change: &dyn Fn(&mut TaskGraph, &mut Worklist)) {
        self.change(change);
    }
}

impl InnerScope for Scheduler {
    fn cancel(self: Arc<Self>) {
        self.change(TaskGraph::cancel_all);
    }
}

impl NodeRef {
    pub(super) fn cancel(&self) {
        (self.scheduler).change(|graph, work| graph.cancel(self.id, work));
    }
}

impl Update<'_> {
    pub(super) fn change<R>(
        &mut self,
        change: impl FnOnce(&mut TaskGraph, &mut Worklist) -> R,
    ) -> R {
        self.change_then(change, |_| true)
    }

    /// Makes a change, and propagates it if `is_complete`. A change is incomplete if its caller
    /// must still queue a device child and report that.
    pub(super) fn change_then<R>(
        &mut self,
        change: impl FnOnce(&mut TaskGraph, &mut Worklist) -> R,
        is_complete: impl FnOnce(&R) -> bool,
    ) -> R {
        let mut graph = self.scheduler.graph.lock();
        let result = change(&mut graph, &mut self.work);
        if is_complete(&result) && self.ready.is_none() {
            self.ready = graph.advance(&mut self.work);
        } else {
            graph.recheck_all(&mut self.work);
        }
        if graph.failure.is_some() {
            self.scheduler.has_failed.store(true, Relaxed);
        }
        result
    }

    /// Queues a device child. A host child comes here only if it has failed before its start.
    fn start_ready(&mut self, ready: Ready) {
        let (id, dependencies) = (ready.id, ready.dependencies);
        let queue = match ready.start {
            Start::Device(queue) => queue,
            // The user's destructors may block, and this thread may be a device's reactor.
            Start::Host(code) if sys::may_block() => {
                let (code, node) = (Some(code), self.scheduler.node(id));
                self.unstarted.push(Unstarted { code, node });
                return self.change(|_, _| ());
            }
            Start::Host(code) => Box::new(|dependencies: Result<_>| {
                drop(code);
                dependencies.and(Err(Error::Cancelled))
            }),
        };
        // This may drop a value of the user's. The panic hook reports a panic in that.
        let queued = catch_unwind(AssertUnwindSafe(|| queue(dependencies)));
        self.change(|graph, work| match queued {
            Ok(Ok(queued)) => graph.queued(id, queued, work),
            Ok(Err(error)) => graph.finish(id, Err(error), work),
            Err(_) => graph.finish(id, Err(Error::ChildFailed), work),
        });
    }

    fn watch(&mut self, id: NodeId, queued: Queued) {
        let operation = queued.operation.clone();
        let end = Arc::new(OperationEnd {
            node: self.scheduler.node(id),
            queued: Mutex::new(Some(queued)),
        });
        if !operation.follow(Waker::from(end.clone())) {
            end.report(self);
        }
    }
}

impl Drop for Update<'_> {
    fn drop(&mut self) {
        loop {
            while let Some(ready) = self.ready.take() {
                self.start_ready(ready);
            }
            let Some((id, queued)) = self.work.effects.queued.pop() else {
                break;
            };
            self.watch(id, queued);
        }
        if !self.unstarted.is_empty() {
            let unstarted = std::mem::take(&mut self.unstarted);
            DISPOSERS.run(move || drop(unstarted));
        }
        let effects = &mut self.work.effects;
        if let Some(host) = &mut effects.host {
            run_host_effects(host);
        }
        for signals in &effects.changed {
            ignoring_panic(|| signals.room.notify_one());
        }
    }
}

fn run_host_effects(effects: &mut HostEffects) {
    for (stop, reason) in effects.stops.drain(..) {
        ignoring_panic(|| stop.request(reason));
    }
    for (id, completion, start) in effects.starts.drain(..) {
        if let Start::Host(start) = start {
            ignoring_panic(|| start(id, completion));
        }
    }
    for signals in effects.room_for_subtasks.drain(..) {
        ignoring_panic(|| signals.room.notify_waiters());
    }
}

/// A panic in a waker, a runtime or a destructor must not keep the remaining work from being
/// done. The panic hook has reported it.
pub(super) fn ignoring_panic(code: impl FnOnce()) {
    drop(catch_unwind(AssertUnwindSafe(code)));
}

/// A host child that will never start. Dropping it drops the child's code, and then ends the node.
struct Unstarted {
    code: Option<HostStart>,
    node: NodeRef,
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        ignoring_panic(|| self.code = None);
        let NodeRef { scheduler, id } = &self.node;
        scheduler.change(|graph, work| graph.finish(*id, Err(Error::Cancelled), work));
    }
}

/// The waker that reports the end of a device child's operation.
struct OperationEnd {
    node: NodeRef,
    queued: Mutex<Option<Queued>>,
}

impl OperationEnd {
    fn report(&self, update: &mut Update<'_>) {
        let Some(Queued { operation, deliver }) = self.queued.lock().take() else {
            return;
        };
        if let Some(deliver) = deliver {
            deliver();
        }
        update.change(|graph, work| graph.finish(self.node.id, operation.result(), work));
    }
}

impl Wake for OperationEnd {
    fn wake(self: Arc<Self>) {
        if let Ok(mut update) = self.node.scheduler.update() {
            self.report(&mut update);
        }
    }
}

/// The waker that reports the end of what an external node stands for.
struct ExternalEnd(NodeRef, Arc<Completion>);

impl Wake for ExternalEnd {
    fn wake(self: Arc<Self>) {
        let report = move || {
            let (NodeRef { scheduler, id }, result) = (&self.0, self.1.result());
            scheduler.change(|graph, work| graph.end_external(*id, result, work));
        };
        // One scope's end can end what the next one waits for, to any depth.
        sys::run_unnested([Box::new(report) as Callback]);
    }
}
