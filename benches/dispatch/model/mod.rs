//! The `embed` example's model with random weights, against the same kernels on the raw driver.

mod baseline;
mod cases;
#[cfg(feature = "cuda-async")]
pub mod cuda_async;
#[path = "../../../examples/embed/model/mod.rs"]
#[expect(unused_imports, reason = "only the example needs all of its exports")]
mod example;
mod launches;
mod load;
mod ours;
mod setup;

pub use cases::{lengths, many, recorded, request};
