//! Keeps precompiled modules in the user's cache folder.

use std::env;
use std::error::Error;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use async_hip::{Device, DeviceInfo};
use tempfile::NamedTempFile;

/// The file that holds `source` compiled for `gpu`. Only this user can have written it.
pub async fn find_or_build(gpu: &Device, source: &str) -> Result<PathBuf, Box<dyn Error>> {
    let folder = cache_home()?.join("async-hip-examples");
    let in_folder = |error| format!("{}: {error}", folder.display());
    create_private(&folder).map_err(in_folder)?;

    let path = folder.join(file_name(gpu.info(), source)?);
    if !path.exists() {
        println!("Building {}", path.display());
        let image = gpu.precompile(source).await?;
        write_atomically(&folder, &path, &image).map_err(in_folder)?;
    }
    Ok(path)
}

fn cache_home() -> Result<PathBuf, &'static str> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = env::home_dir().map(|home| home.join(".cache"));
    let mut folders = chosen.into_iter().chain(usual);
    folders
        .find(|folder| folder.is_absolute())
        .ok_or("there is no cache folder: set XDG_CACHE_HOME")
}

/// Loading a module runs its code, so nobody else may be able to plant one.
fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        return Err(io::Error::other(
            "it must be a folder that you own and only you can write to",
        ));
    }
    Ok(())
}

/// Depends on all that the module does, so that a stale file is never found.
fn file_name(device: &DeviceInfo, source: &str) -> io::Result<String> {
    let mut key = DefaultHasher::new();
    (source, &device.architecture, env!("CARGO_PKG_VERSION")).hash(&mut key);
    // The library is linked in, so this also catches changes to it that keep the version number.
    env::current_exe()?.metadata()?.modified()?.hash(&mut key);
    Ok(format!(
        "{}-{:016x}.module",
        device.id.backend(),
        key.finish()
    ))
}

/// Another run sees the whole file or none.
fn write_atomically(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
