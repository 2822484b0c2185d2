//! Tells compilers and their versions apart, for the key of the cache.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What tells one compiler, as this library runs it, from another.
#[derive(Hash)]
pub(crate) struct CompilerIdentity {
    pub files: Vec<FileStamp>,
    /// Its flags, environment variables and other settings.
    pub settings: Vec<OsString>,
}

/// The version of a file that is too large to hash for each load, such as a compiler. It leaves out
/// the inode and its time, which differ among containers of one image.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileStamp {
    path: PathBuf,
    bytes: u64,
    modified: (i64, i64),
}

impl FileStamp {
    /// Follows links. None unless there is a file.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let path = fs::canonicalize(path).ok()?;
        let found = path.metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Self {
            path,
            bytes: found.len(),
            modified: (found.mtime(), found.mtime_nsec()),
        })
    }
}
