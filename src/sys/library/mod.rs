//! Finds a vendor's shared library at run time.
//!
//! Once a library is loaded, the system's loader gives it, and its dependencies, to everybody who
//! asks for their names. So we check a file as far as possible before we load it, and close it
//! again if a later check fails.

mod file;
mod find;
mod findings;
mod handle;
mod loader_path;
mod open;
pub(crate) mod places;
mod rocm;

pub(crate) use self::file::LibraryFile;
pub(crate) use self::find::Validator;
pub use self::findings::LibraryReport;
pub(crate) use self::findings::{Findings, Refusal};
pub(crate) use self::handle::Handle;
pub(crate) use self::places::{Advice, Search};
pub(crate) use self::rocm::{HSA, ROCM};

/// A major and a minor version.
pub(crate) type Release = (u32, u32);
