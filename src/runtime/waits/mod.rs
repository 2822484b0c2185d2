//! Keeps the order of the calls for work that waits for the program's own code.
//!
//! A scope's device child may wait for a closure, a future or a nested scope. It cannot enter the
//! trackers yet, since that code's own calls must go first. So it makes a *reservation* of its
//! ranges. A later call that conflicts with it becomes a *follower* with a reservation of its own,
//! unless the child waits for the caller. Each enters the trackers when it is *ready*: when
//! all that it follows have entered them.
//!
//! The *wait graph* says who waits for whom. Its nodes are the members of every scope that are not
//! on a stream, and the followers. They are known by their completions, which count as *held*. One
//! lock guards it all, and comes after the locks of scopes and pending lists. Work that conflicts with no
//! reservation never takes it.

mod call;
mod deadlock;
mod downstream;
mod graph;
mod latches;
mod node;
mod ordering;
mod reservations;
mod reserved_ranges;
#[cfg(test)]
mod tests;
mod watchdog;

use std::cell::Cell;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

pub(crate) use self::call::{Call, next_call_number};
use self::downstream::Downstream;
use self::graph::WaitGraph;
use self::node::{Followups, Member, NodeId};
pub(crate) use self::node::{PermitState, Role};
use crate::completion::{Awaiter, Completion};
use crate::error::{Error, Result};
use crate::sys::{self, Callback};

static GRAPH: LazyLock<Mutex<WaitGraph>> = LazyLock::new(|| Mutex::new(WaitGraph::new(end_node)));

thread_local! {
    /// The address of the completion of the member whose code this thread is running, or 0.
    static CALLER: Cell<usize> = const { Cell::new(0) };
}

/// What a change has left to do. Dropping it does that, so no lock may be held then.
#[derive(Default)]
pub(crate) struct Pending(Followups);

impl Drop for Pending {
    #[inline]
    fn drop(&mut self) {
        if !self.0.callbacks.is_empty() {
            sys::run_unnested(std::mem::take(&mut self.0.callbacks));
        }
    }
}

/// A scope's member, as it is added.
pub(crate) struct NewMember<'a> {
    pub completion: &'a Arc<Completion>,
    pub role: Role,
    /// Its scope. An outermost one belongs to the member that opens it, if any.
    pub scope: Option<&'a Completion>,
    pub after: &'a [Arc<Completion>],
    /// Present for a device child.
    pub call: Option<Call>,
    /// Fails it with [`Error::Cycle`].
    pub on_cycle: Arc<dyn Fn() + Send + Sync>,
}

/// Runs `code`, which does not unwind, as that of the member with this completion.
pub(crate) fn run_as<R>(member: &Completion, code: impl FnOnce() -> R) -> R {
    let outer = CALLER.replace(graph::address(member));
    let result = code();
    CALLER.set(outer);
    result
}

/// Makes a change, given the caller's node.
fn change<R>(change: impl FnOnce(&mut WaitGraph, Option<NodeId>) -> R) -> R {
    let mut graph = GRAPH.lock();
    let caller = graph.find_address(CALLER.get());
    let result = change(&mut graph, caller);
    if graph.needs_watching() && !std::mem::replace(&mut graph.is_watched, true) {
        drop(graph);
        watchdog::start(&GRAPH);
    }
    result
}

/// Changes the node of `held`, if it still has one.
fn change_node<R>(
    held: &Completion,
    act: impl FnOnce(&mut WaitGraph, NodeId, Option<NodeId>) -> R,
) -> Option<R> {
    if !held.is_held() || sys::is_forked() {
        return None;
    }
    change(|graph, caller| Some(act(graph, graph.find(held)?, caller)))
}

fn observe_await(awaited: &Completion, awaiter: Awaiter, is_pending: bool) {
    change_node(awaited, |graph, node, caller| {
        graph.set_await(node, awaiter, caller.filter(|_| is_pending));
    });
}

pub(crate) fn add_member(new: NewMember<'_>, pending: &mut Pending) {
    new.completion.set_held(observe_await);
    change(|graph, caller| {
        let parent = new.scope.map_or(caller, |scope| graph.find(scope));
        if let Some(call) = new.call.as_ref().filter(|call| call.is_contested()) {
            graph.latch_scopes(&mut pending.0);
            graph.add_joins(call, &mut pending.0);
        }
        let member = Member::new(new.role, new.call.map(Arc::new), new.on_cycle);
        let id = graph.add_member(new.completion, parent, member);
        for earlier in new.after {
            if let Some(earlier) = graph.find(earlier) {
                graph.add_stated_edge(id, earlier);
                graph.inherit_latch(id, earlier, &mut pending.0);
            }
        }
        if !graph[id].is_latched {
            graph.reserve_member(id, &mut Downstream::of(caller));
        }
    });
}

/// Notes that a member on the host waits for no stated edge any more.
pub(crate) fn set_permit_state(member: &Completion, permit: PermitState) {
    change_node(member, |graph, node, _| {
        graph.set_permit_state(node, permit)
    });
}

/// Notes that a device child waits for no stated edge any more. Returns whether it is ready.
/// If not, `resume` is called when it is.
pub(crate) fn poll_ready(held: &Completion, resume: impl FnOnce() -> Callback) -> bool {
    change_node(held, |graph, node, caller| {
        graph.reserve_member(node, &mut Downstream::of(caller));
        graph.poll_ready(node, resume)
    })
    .unwrap_or(true)
}

/// Leaves the place of a device child that will never run to `poison`, called when it is ready.
pub(crate) fn withdraw(child: &Completion, poison: Callback) {
    let mut pending = Pending::default();
    let mut poison = Some(poison);
    change_node(child, |graph, node, caller| {
        graph.reserve_member(node, &mut Downstream::of(caller));
        graph.leave_reservation(node, poison.take(), &mut pending.0);
    });
    pending.0.callbacks.extend(poison);
}

/// Notes that `held` has entered the trackers, or has ended.
pub(crate) fn end(held: &Completion, pending: &mut Pending) {
    change_node(held, |graph, node, caller| {
        graph.end(node, caller, &mut pending.0);
    });
}

/// Notes that the member that opened an outermost scope no longer waits for it.
pub(crate) fn detach(scope: &Completion) {
    change_node(scope, |graph, node, _| graph[node].parent = None);
}

/// Makes `operation` a follower, if its ranges conflict with a reservation or some of `after` is
/// held. Returns whether it has, and the caller must then [`follow`].
///
/// Fails if it would have to come after work that waits for the caller.
pub(crate) fn reserve<'a>(
    operation: &Arc<Completion>,
    call: Arc<Call>,
    after: impl IntoIterator<Item = &'a Arc<Completion>>,
    pending: &mut Pending,
) -> Result<bool> {
    sys::check_not_forked()?;
    change(|graph, caller| {
        graph.latch_scopes(&mut pending.0);
        graph.add_joins(&call, &mut pending.0);
        let after = Vec::from_iter(after.into_iter().filter_map(|held| graph.find(held)));
        let mut waiting_for_caller = Downstream::of(caller);
        if after.iter().any(|&id| waiting_for_caller.has(graph, id)) {
            return Err(Error::Cycle);
        }
        let is_follower =
            graph.reserve_follower(operation, call.clone(), &after, &mut waiting_for_caller);
        if is_follower {
            operation.set_held(observe_await);
        }
        Ok(is_follower)
    })
}

/// Calls `enter` when a follower is ready, which may be now, and then ends it.
pub(crate) fn follow(operation: &Completion, enter: Callback) {
    let (mut pending, mut enter) = (Pending::default(), Some(enter));
    change_node(operation, |graph, node, _| {
        graph.run_when_ready(node, enter.take(), &mut pending.0);
    });
}

/// Ends a node that is no member.
fn end_node(node: NodeId) {
    let mut pending = Pending::default();
    if !sys::is_forked() {
        change(|graph, caller| graph.end(node, caller, &mut pending.0));
    }
}

/// A member's wait for any child of a limited scope to end. Dropping it ends the wait.
pub(crate) struct RoomWait(Option<usize>);

impl RoomWait {
    /// `children` is how many `scope` has, and does not change during the call.
    pub(crate) fn begin(scope: &Completion, children: usize) -> Self {
        let begin = |graph: &mut WaitGraph, scope, caller: Option<NodeId>| {
            graph.add_room_wait(caller?, scope, children)
        };
        Self(change_node(scope, begin).flatten())
    }
}

impl Drop for RoomWait {
    fn drop(&mut self) {
        if let Some(key) = self.0.filter(|_| !sys::is_forked()) {
            GRAPH.lock().room_waits.remove(key);
        }
    }
}
