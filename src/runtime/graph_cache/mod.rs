//! Graphs that the driver has instantiated, kept to be updated and launched again.
//!
//! Single launches, batches, automatic runs and replays all keep theirs in `slots`, and a [`Blueprint`] says what a
//! graph should hold next. They differ in what happens on a miss: a [`GraphCache`] builds a graph,
//! while the `stock` of short ones never does.

mod blueprint;
mod cache;
mod cached;
mod chain;
mod chains;
mod executable;
mod signalling;
mod slots;
mod stock;
mod streak;
#[cfg(test)]
mod tests;

pub(crate) use blueprint::{Blueprint, Update};
pub(crate) use cache::GraphCache;
pub(super) use chain::{Chain, ChainContents, Link};
pub(super) use chains::{BATCH_LENGTHS, ChainCaches};
pub(crate) use executable::Executable;
pub(super) use signalling::SIGNALLING_LENGTH;
pub(crate) use slots::{GraphUser, Miss};
