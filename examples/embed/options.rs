//! The command line.

use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{ArgGroup, Parser};

use crate::checkpoint::Checkpoint;

/// Turns sentences into vectors of 384 floats with sentence-transformers/all-MiniLM-L6-v2. Only the
/// first 256 tokens of a sentence count.
#[derive(Parser)]
#[command(name = "embed", group = ArgGroup::new("mode").required(true))]
#[command(override_usage = "embed [OPTIONS] FILE --output OUT.npy
       embed [OPTIONS] --listen ADDRESS")]
pub struct Options {
    /// A UTF-8 text file with a sentence on each line.
    #[arg(group = "mode", requires = "output")]
    pub file: Option<PathBuf>,

    /// Gets a float32 matrix with a row for each line of FILE.
    #[arg(long, value_name = "OUT.npy", conflicts_with = "listen")]
    pub output: Option<PathBuf>,

    /// Serve POST /v1/embeddings in OpenAI's format, on an IP address and a port such as
    /// 127.0.0.1:8080. With port 0, the system picks one.
    #[arg(long, value_name = "ADDRESS", group = "mode")]
    pub listen: Option<SocketAddr>,

    /// How many requests the service may have under way. Any more get 503.
    #[arg(long, value_name = "N", default_value = "256", conflicts_with = "file")]
    pub max_requests: NonZeroU16,

    /// Such as cuda:0 or cpu:0. By default the best.
    #[arg(long)]
    pub device: Option<String>,

    #[command(flatten)]
    pub model: Checkpoint,
}
