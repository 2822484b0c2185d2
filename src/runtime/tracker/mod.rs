//! Infers the order between streams from the byte ranges that operations use.
//!
//! A call's cost does not depend on how many earlier operations it follows. It lists a few of them
//! itself. Where there are more, it keeps a snapshot, which the submitter goes through.

mod access;
mod need;
mod predecessors;
mod pruning;
#[cfg(test)]
mod tests;
mod uses;

pub(super) use self::access::link;
pub(crate) use self::access::{Access, OwnedMemory, Tracker};
pub(crate) use self::need::Need;
pub(super) use self::predecessors::{Found, Predecessors};
pub(crate) use self::uses::Mode;
pub(super) use self::uses::Uses;
