//! What a change to the plan leaves for its thread to do once the lock is released.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::vertex::HostStart;
use super::{Id, Queued, Signals, Start};
use crate::completion::{Completion, Wakeups};
use crate::runtime::waits;
use crate::scope::crossing::Crossing;
use crate::scope::running::Running;
use crate::scope::stop::{Halt, Stop};

#[derive(Default)]
pub(in crate::scope) struct Agenda {
    /// Given out when it first has a vertex to settle.
    pub(super) number: Option<u64>,
    /// Served in the order of the calls, which is the order that their buffers must see.
    pub(super) due: BinaryHeap<Reverse<Id>>,
    pub(super) unsettled: SmallVec<[Id; 2]>,
    pub effects: Effects,
}

/// These run foreign code, and wait until every vertex of the agenda has settled.
#[derive(Default)]
pub(in crate::scope) struct Effects {
    pub queued: SmallVec<[(Id, Queued); 1]>,
    pub starts: Vec<(Id, Arc<Completion>, Start)>,
    /// The code of children that will never start, each before the duty to report that.
    pub unstarted: Vec<(HostStart, Running)>,
    pub stops: Vec<(Arc<Stop>, Halt)>,
    /// Dropping one can drop a waker.
    pub unused_stops: Vec<Arc<Stop>>,
    /// Dropping one can drop a tree. They go before anybody is woken.
    pub crossings: Vec<Crossing>,
    /// Scopes that have made room, or closed.
    pub changed: SmallVec<[Arc<Signals>; 1]>,
    /// Scopes in which a child has no helper left, and so may add one.
    pub room_for_helpers: Vec<Arc<Signals>>,
    /// The followers whose turn has come.
    pub waits: waits::Pending,
    pub wakeups: Wakeups,
}
