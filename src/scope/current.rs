//! Which task of which scope this thread is running.

use std::cell::RefCell;
use std::sync::Arc;

use super::cross_scope::SchedulerId;
use super::stop::StopSignal;
use super::task_graph::NodeId;

thread_local! {
    static CURRENT: RefCell<Option<(Frame, Arc<[Frame]>)>> = const { RefCell::new(None) };
}

/// A body or a child whose code is running.
#[derive(Clone)]
pub(super) struct Frame {
    pub scheduler: SchedulerId,
    pub id: NodeId,
    /// Present if it is a future.
    pub stop: Option<Arc<StopSignal>>,
}

/// Runs `code`, which does not unwind, as `frame`. `enclosing` lists the tasks in which its
/// outermost scope was opened, innermost first.
pub(super) fn enter<R>(frame: Frame, enclosing: Arc<[Frame]>, code: impl FnOnce() -> R) -> R {
    let outer = CURRENT.try_with(|current| current.replace(Some((frame, enclosing))));
    let result = code();
    if let Ok(outer) = outer {
        drop(CURRENT.replace(outer));
    }
    result
}

fn with_current<R>(look: impl FnOnce(&Frame, &[Frame]) -> Option<R>) -> Option<R> {
    let found = CURRENT.try_with(|current| {
        let current = current.borrow();
        let (frame, enclosing) = current.as_ref()?;
        look(frame, enclosing)
    });
    found.ok()?
}

/// The running task, if it belongs to `scheduler`.
pub(super) fn task_in(scheduler: SchedulerId) -> Option<NodeId> {
    with_current(|frame, _| (frame.scheduler == scheduler).then_some(frame.id))
}

/// The stop signal of the running task, if that is a future.
pub(super) fn stop_signal() -> Option<Arc<StopSignal>> {
    with_current(|frame, _| frame.stop.clone())
}

/// The running task and the tasks that enclose it, innermost first.
pub(super) fn frames() -> Vec<Frame> {
    let all = with_current(|frame, enclosing| {
        Some(std::iter::once(frame).chain(enclosing).cloned().collect())
    });
    all.unwrap_or_default()
}

/// Notes that the running code has asked whether one of `scheduler`'s scopes is cancelled.
pub(super) fn observe_cancellation(scheduler: SchedulerId) {
    with_current(|frame, enclosing| {
        let mut frames = std::iter::once(frame).chain(enclosing);
        let task = frames.find(|frame| frame.scheduler == scheduler)?;
        task.stop.as_ref().map(|stop| stop.note_observed())
    });
}
