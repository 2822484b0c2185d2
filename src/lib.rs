//! GPU work as ordinary async Rust.
#![allow(dead_code)]

mod driver;
mod error;
mod os;

pub use driver::{Backend, DeviceId, DeviceInfo, Limits, Source};
pub use error::{Error, Result};
