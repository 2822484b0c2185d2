//! What an operation does, as data. The encoders turn it into driver calls.

mod copy;
mod fill;
mod kinds;
mod location;
mod replay;
mod tasks;

pub(crate) use copy::{Route, Side, copy_on_host};
pub(crate) use fill::Fill;
pub(crate) use kinds::Command;
pub(crate) use location::{Location, Memory};
pub(crate) use replay::Recording;
pub(crate) use tasks::{TaskTable, Tasks};
