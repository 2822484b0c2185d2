//! The dependency graph of one outermost scope: what waits for what, and what may start.
//!
//! The graph changes under one lock, and runs none of the user's code. A change leaves everything
//! else that must happen in the changing thread's [`Worklist`]. Nothing recurses, so a graph may
//! have any size or depth.
//!
//! A node that has been queued or has ended stays *unpublished* until the same worklist has queued
//! every device child that became ready because of it. Its handle resolves only then, and children
//! that are added after it in the meantime join that worklist. So the children that one event
//! unblocks reach their buffers in call order, ahead of any call by a task that awaited the event.

mod add;
mod advance;
mod cycles;
mod external;
mod failure;
mod graph;
mod node;
mod permits;
mod recheck;
mod wait_graph;
mod worklist;

pub(super) use add::{Added, Edge, HostStarter, Prepared, Starter};
pub(super) use advance::Ready;
pub(super) use graph::{Failure, GraphOwner, TaskGraph};
pub(super) use node::{HostStart, Kind, NewNode, NodeId, Queued, Signals, Start};
pub(super) use worklist::{HostEffects, Worklist};
