//! Finds a vendor's shared library at run time.

use std::env;
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// Folders, separated by colons, that replace every other place to look.
const SEARCH_PATH_VARIABLE: &str = "ASYNC_HIP_LIBRARY_PATH";

/// Where a library may be.
pub(super) struct Search {
    /// File names, the most preferred first.
    pub names: &'static [&'static str],
    /// Environment variables that name a toolkit's root folder.
    pub root_variables: &'static [&'static str],
    /// Where the toolkit installs itself by default.
    pub default_root: &'static str,
}

impl Search {
    /// Loads the library for the rest of the process's life, or says what was tried.
    ///
    /// A copy that the process has loaded already comes first: handles mean nothing to a second
    /// copy of a runtime.
    pub(super) fn load(&self) -> Result<&'static Library, Vec<String>> {
        let loaded = self
            .names
            .iter()
            .map(|name| (PathBuf::from(name), libc::RTLD_NOLOAD));
        let on_disk = self.candidates().into_iter().map(|path| (path, 0));

        let mut tried = Vec::new();
        for (path, flags) in loaded.chain(on_disk) {
            // SAFETY: the vendors' libraries run no initialiser that has preconditions.
            match unsafe { Library::open(Some(path.as_os_str()), RTLD_NOW | RTLD_LOCAL | flags) } {
                Ok(library) => {
                    crate::os::watch_exit_and_fork();
                    return Ok(Box::leak(Box::new(library)));
                }
                Err(_) if flags != 0 => {}
                Err(error) if path.is_absolute() && path.exists() => {
                    let cause = std::error::Error::source(&error).unwrap_or(&error);
                    tried.push(format!("{} ({cause})", path.display()));
                }
                Err(_) => tried.push(path.display().to_string()),
            }
        }
        Err(tried)
    }

    fn candidates(&self) -> Vec<PathBuf> {
        let folders: Vec<PathBuf> = match env::var_os(SEARCH_PATH_VARIABLE) {
            Some(list) if !list.is_empty() => env::split_paths(&list).collect(),
            _ => {
                let roots = self.root_variables.iter().filter_map(env::var_os);
                let roots = roots.filter(|root| !root.is_empty()).map(PathBuf::from);
                let in_root = |root: PathBuf| [root.join("lib"), root.join("lib64")];
                // An empty folder leaves a bare name, which the system's loader searches for.
                std::iter::once(PathBuf::new())
                    .chain(roots.chain([self.default_root.into()]).flat_map(in_root))
                    .collect()
            }
        };
        folders
            .iter()
            .flat_map(|folder| self.names.iter().map(|name| folder.join(name)))
            .collect()
    }
}
