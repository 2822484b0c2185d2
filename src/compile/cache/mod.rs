//! Keeps compiled modules on disk. Whatever goes wrong here only costs a compilation.

mod folder;
mod key;

use std::env;
use std::path::PathBuf;

use self::folder::Folder;
use self::key::Key;
use super::{Compiler, TranslationUnit};
use crate::error::Result;

const FOLDER_VARIABLE: &str = "ASYNC_HIP_CACHE_DIR";

/// Where compiled modules are kept, and how many bytes of them.
#[derive(Clone, Debug)]
pub(crate) struct CacheSettings {
    pub location: CacheLocation,
    pub limit: u64,
}

#[derive(Clone, Debug)]
pub(crate) enum CacheLocation {
    /// The environment decides.
    Usual,
    Folder(PathBuf),
    Nowhere,
}

/// Slow. Returns the cached image for this unit, architecture and compiler. If there is none, calls
/// `compile` and caches its result.
pub(crate) fn find_or_compile(
    settings: &CacheSettings,
    compiler: Compiler,
    architecture: &str,
    unit: &TranslationUnit,
    compile: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(path) = path_of(&settings.location) else {
        return compile();
    };
    let Some(key) = Key::of(compiler, architecture, unit) else {
        tracing::debug!("not caching a module whose inputs are not all known");
        return compile();
    };
    let folder = match Folder::open(&path, settings.limit) {
        Ok(folder) => folder,
        Err(cause) => {
            tracing::warn!(folder = %path.display(), %cause, "not using the module cache");
            return compile();
        }
    };
    if let Some(image) = folder.read(&key) {
        return Ok(image);
    }
    let image = compile()?;
    // The compiler may have been replaced meanwhile.
    if Key::of(compiler, architecture, unit).is_some_and(|now| now == key)
        && let Err(cause) = folder.write(&key, &image)
    {
        tracing::warn!(folder = %path.display(), %cause, "could not cache a module");
    }
    Ok(image)
}

fn path_of(location: &CacheLocation) -> Option<PathBuf> {
    match location {
        CacheLocation::Nowhere => None,
        CacheLocation::Folder(path) => Some(path.clone()),
        CacheLocation::Usual => match env::var_os(FOLDER_VARIABLE) {
            Some(value) if value.eq_ignore_ascii_case("off") => None,
            Some(value) if !value.is_empty() => Some(value.into()),
            _ => {
                let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
                let usual = env::home_dir().map(|home| home.join(".cache"));
                let mut homes = chosen.into_iter().chain(usual);
                Some(homes.find(|home| home.is_absolute())?.join("async-hip"))
            }
        },
    }
}
