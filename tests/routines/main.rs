//! Kernels and closures behind one handle, on whichever backend is named.

#[macro_use]
#[path = "../api/assertions.rs"]
mod assertions;
mod rig;
#[path = "../support/mod.rs"]
mod support;

mod arguments;
mod choice;
mod cycles;
mod ends;
mod failures;
mod order;
