//! The cache's files: one for each module, which holds a checksum and then the image.
//!
//! There are no locks. An entry appears whole, by a rename, and one that a power cut has torn
//! fails its checksum. Its time of modification is that of its last use.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::key::{Digest, Key};

const ENTRY_SUFFIX: &str = ".module";
const UNFINISHED_PREFIX: &str = ".async-hip-unfinished-";
/// A write takes moments, so a file that is unfinished for this long has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub(super) struct Folder<'a> {
    path: &'a Path,
    limit: u64,
}

impl<'a> Folder<'a> {
    pub(super) fn open(path: &'a Path, limit: u64) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        if !is_private(&path.metadata()?) {
            return Err(io::Error::other(
                "it must be a folder that you own and only you can write to",
            ));
        }
        Ok(Self { path, limit })
    }

    pub(super) fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let mut file = File::options()
            .read(true)
            // Opening a pipe would wait for a writer.
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(self.entry(key))
            .ok()?;
        // Anyone who can write to a parent folder could have replaced ours since it was checked.
        let found = file.metadata().ok()?;
        if !found.is_file() || !is_private(&found) || found.len() > self.limit {
            return None;
        }
        let (mut checksum, mut image) = (Digest::default(), Vec::new());
        file.read_exact(&mut checksum).ok()?;
        file.read_to_end(&mut image).ok()?;
        if checksum != key.checksum(&image) {
            return None;
        }
        // This fails on a read-only disk, where nothing is evicted anyway.
        let _ = file.set_modified(SystemTime::now());
        Some(image)
    }

    pub(super) fn write(&self, key: &Key, image: &[u8]) -> io::Result<()> {
        let fits = (size_of::<Digest>() + image.len()) as u64 <= self.limit;
        let written = if fits { self.add(key, image) } else { Ok(()) };
        written.and(self.trim())
    }

    fn add(&self, key: &Key, image: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED_PREFIX, self.path)?;
        file.write_all(&key.checksum(image))?;
        file.write_all(image)?;
        // The file system's own time stamps are coarser than the ones that `read` sets.
        let _ = file.as_file().set_modified(SystemTime::now());
        file.persist(self.entry(key))?;
        Ok(())
    }

    /// Touches only files with this cache's names, since the folder may hold others. Other
    /// processes trim too, so any file may be gone already.
    fn trim(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for file in fs::read_dir(self.path)?.flatten() {
            let (Ok(name), Ok(found)) = (file.file_name().into_string(), file.metadata()) else {
                continue;
            };
            let used = found.modified()?;
            if is_entry(&name) {
                entries.push((used, found.len(), file.path()));
            } else if name.starts_with(UNFINISHED_PREFIX)
                && used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
            {
                let _ = fs::remove_file(file.path());
            }
        }
        entries.sort_unstable();
        let mut kept = 0_u64;
        for (_, bytes, path) in entries.into_iter().rev() {
            kept = kept.saturating_add(bytes);
            if kept > self.limit {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn entry(&self, key: &Key) -> PathBuf {
        self.path.join(key.to_hex() + ENTRY_SUFFIX)
    }
}

fn is_entry(name: &str) -> bool {
    name.strip_suffix(ENTRY_SUFFIX).is_some_and(|key| {
        key.len() == 2 * size_of::<Digest>() && key.bytes().all(|c| c.is_ascii_hexdigit())
    })
}

/// Entries are code, so nobody else may be able to plant or change one.
fn is_private(found: &Metadata) -> bool {
    found.uid() == crate::sys::effective_user() && found.mode() & 0o022 == 0
}
