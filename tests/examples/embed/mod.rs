//! `embed` with the published model, against what sentence-transformers gives.
//!
//! The example downloads the model, unless `ASYNC_HIP_EMBED_MODEL` names a folder that has it.

mod command;
mod model_files;
mod reference;
mod service;
