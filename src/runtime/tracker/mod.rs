//! Infers the order between streams from the byte ranges that operations use.
//!
//! A call's cost does not depend on how many earlier operations it follows. It lists a few of them
//! itself. Where there are more, it keeps a snapshot, which the submitter goes through.
//!
//! Memory that is only read, such as weights, [settles](settling). Its readers then leave its
//! tracker alone, and write only to their own thread's [log](read_log).

mod access;
mod link;
mod need;
mod predecessors;
mod pruning;
mod read_log;
mod read_set;
mod settling;
#[cfg(test)]
mod tests;
mod unwritten;
mod uses;

pub(crate) use self::access::{Access, OwnedMemory, Tracker};
pub(super) use self::link::{link, link_settled};
pub(crate) use self::need::Need;
pub(super) use self::predecessors::{Found, Predecessors};
pub(crate) use self::read_set::ReadSet;
pub(crate) use self::uses::Mode;
pub(super) use self::uses::Uses;
