//! HIP's module API and CUDA's driver API, as the vendors' headers declare them.
//!
//! Each declaration names its counterpart in those headers, and tests compare the two.

pub(super) mod constants;
mod declare;
mod functions;
pub(super) mod nodes;
#[cfg(test)]
mod tests;
pub(super) mod types;

pub(super) use declare::{ByVendor, Failure, Status};
pub(super) use functions::{Common, Cuda, Cuda12_4, Hip, Startup};
