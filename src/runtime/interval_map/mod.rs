//! Values by byte range, where ranges may overlap.
//!
//! Order, poison, reservations and recordings all keep their ranges here. The module uses nothing
//! else of the crate, so Miri can run it.
//!
//! The entries with the greatest keys are in a sorted vector, the *tail*. Most maps never outgrow
//! it, and slices that are used in rising order are appended to it. A full tail first forgets what
//! has finished, and only then becomes a leaf of a B-tree. Clones share the tree's nodes and copy
//! those that they change, so a clone is a cheap snapshot.

mod entry;
mod map;
mod removal;
mod search;
mod sorted;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use self::entry::{Entry, Progress, Value};
pub(crate) use self::map::IntervalMap;
pub(crate) use self::search::Filter;
