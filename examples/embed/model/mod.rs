//! The model all-MiniLM-L6-v2: a BERT encoder, and the normalised mean of its output.
//!
//! The dispatch benchmark uses this folder too.

mod forward;
pub mod kernels;
pub mod shapes;
pub mod weights;

pub use forward::{Error, Model};
pub use shapes::{VOCABULARY, WIDTH};
