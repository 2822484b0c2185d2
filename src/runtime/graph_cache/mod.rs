//! Graphs that the driver has instantiated, kept to be updated and launched again.
//!
//! Single launches, batches and replays all get theirs from a [`GraphCache`]. What differs is the
//! [`Blueprint`], which says what the graph should hold.

mod blueprint;
mod cache;
mod chains;
mod executable;
#[cfg(test)]
mod tests;

pub(crate) use blueprint::{Blueprint, Update};
pub(crate) use cache::{GraphCache, GraphUser, Miss};
pub(super) use chains::{BATCH_LENGTHS, ChainCaches};
pub(crate) use executable::Executable;
