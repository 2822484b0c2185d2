//! What a module image says about its kernels and variables.

mod parameter;
mod references;
pub(crate) mod trailer;
mod usage;

pub(crate) use parameter::{Parameter, ParameterKind};
pub(crate) use references::References;
pub(crate) use usage::{Usage, Variable, stem};
