//! Tells the versions of a file apart without reading it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// For compilers and their headers, which are too large to hash for each load. It leaves out the
/// inode and its time, which differ among containers of one image.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    path: PathBuf,
    bytes: u64,
    modified: (i64, i64),
}

impl Stamp {
    /// Follows links. None unless there is a file.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let path = fs::canonicalize(path).ok()?;
        let found = path.metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Self {
            path,
            bytes: found.len(),
            modified: (found.mtime(), found.mtime_nsec()),
        })
    }
}
