//! What a change to the graph leaves for its thread to do once the lock is released.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::node::{NodeId, Queued, Signals, Start};
use crate::completion::{Completion, Stage, Wakeups};
use crate::error::{Error, Result};
use crate::runtime::waits;
use crate::scope::stop::{StopReason, StopSignal};

#[derive(Default)]
pub(in crate::scope) struct Worklist {
    /// Assigned when it first has a node to publish.
    pub(super) number: Option<u64>,
    /// Started in call order, which is the order that their buffers must see.
    pub(super) ready: BinaryHeap<Reverse<NodeId>>,
    pub(super) unpublished: SmallVec<[NodeId; 2]>,
    pub effects: Effects,
}

/// These can run the user's code, so they wait until all of the worklist's nodes are published.
#[derive(Default)]
pub(in crate::scope) struct Effects {
    /// Operations whose ends must be watched.
    pub queued: SmallVec<[(NodeId, Queued); 1]>,
    /// Scopes that have made room, or closed.
    pub changed: SmallVec<[Arc<Signals>; 1]>,
    /// Boxed, since a device child that is queued at once has none of these.
    pub host: Option<Box<HostEffects>>,
    pub wakeups: Wakeups,
}

#[derive(Default)]
pub(in crate::scope) struct HostEffects {
    pub starts: SmallVec<[(NodeId, Arc<Completion>, Start); 1]>,
    pub stops: Vec<(Arc<StopSignal>, StopReason)>,
    /// Dropping one can drop a waker.
    pub unused_stops: SmallVec<[Arc<StopSignal>; 1]>,
    /// Scopes in which a child has no unfinished subtask left, and so may add one.
    pub room_for_subtasks: Vec<Arc<Signals>>,
    /// Calls that no longer wait for a reservation.
    pub waits: waits::Pending,
}

impl Effects {
    pub(super) fn host(&mut self) -> &mut HostEffects {
        self.host.get_or_insert_default()
    }

    /// Finishes `completion` under the graph's lock, so that a node is never gone before its
    /// outcome can be read. Its waiters are woken later.
    pub(super) fn resolve(&mut self, completion: &Completion, outcome: Result<()>) {
        if let Err(error) = outcome {
            completion.fail(error);
        }
        completion.advance(Stage::Done, &mut self.wakeups);
    }

    /// Tells a scope's handles that it takes no more children.
    pub(super) fn close(&mut self, signals: &Arc<Signals>, reason: Error) {
        self.resolve(&signals.closed, Err(reason));
        self.changed.push(signals.clone());
    }
}
