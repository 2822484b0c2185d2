//! Finds a vendor's shared library at run time.
//!
//! A library that is loaded answers every later request for its name, and so do those that it
//! needs. So a file is judged unopened as far as that goes, and closed again if it fails later.

mod dependencies;
mod file;
mod findings;
mod handle;
mod loader_path;
pub(crate) mod places;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;

pub(crate) use self::file::LibraryFile;
pub use self::findings::LibraryReport;
pub(crate) use self::findings::{Findings, Refusal};
pub(crate) use self::handle::{HSA, Handle};
pub(crate) use self::places::Advice;
use self::places::Candidate;

/// Where a library may be.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    /// What it is called in messages.
    pub library: &'static str,
    /// File names, the most preferred first.
    pub names: &'a [&'static str],
    /// Those of releases that are too old. They matter only if the process has loaded one.
    pub retired_names: &'static [&'static str],
    /// Environment variables that name a toolkit's root folder.
    pub root_variables: &'static [&'static str],
    /// Where the toolkit installs itself by default.
    pub default_root: &'static str,
    /// What a file must export to be worth opening.
    pub symbols: &'static [&'static str],
    /// Whether a process may hold only one. Handles mean nothing to a second copy of a runtime,
    /// and the two would share the libraries below them.
    pub is_exclusive: bool,
}

pub(crate) const ROCM: Search<'static> = Search {
    library: "AMD's HIP runtime",
    names: &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"],
    retired_names: &["libamdhip64.so.5"],
    root_variables: &["ROCM_PATH", "HIP_PATH"],
    default_root: "/opt/rocm",
    // It is new in 6.0, and so gives away an older file that has no version in its name.
    symbols: &["hipGetDevicePropertiesR0600"],
    is_exclusive: true,
};

/// A major and a minor version.
pub(crate) type Release = (u32, u32);

/// Decides whether a library fits.
pub(crate) trait Judge {
    type Accepted;

    fn check_file(&self, file: &LibraryFile) -> Result<(), Refusal>;

    /// Must start nothing, and keep nothing of a library that it refuses: that is closed.
    fn accept(
        &self,
        library: &'static Library,
        file: &LibraryFile,
    ) -> Result<Self::Accepted, Refusal>;
}

impl Search<'_> {
    /// Loads the first library that fits, for the rest of the process's life.
    ///
    /// `runtime` is the file of a library that it has to work with, and may lie beside.
    pub(crate) fn find<J: Judge>(
        &self,
        runtime: Option<&Path>,
        judge: &J,
    ) -> (Option<J::Accepted>, Findings) {
        let mut findings = Findings::new(self.library);
        let mut seen: HashSet<PathBuf> = HashSet::new();
        let candidates = places::candidates(self, runtime);
        for note in places::empty_roots(self, &candidates) {
            findings.note_empty_root(note);
        }
        for Candidate { path, origin } in candidates {
            let is_loaded = origin == places::LOADED;
            // Only the system's loader can tell what a bare name stands for.
            let opened = if is_loaded {
                Handle::already_loaded(&path)
            } else if path.is_relative() {
                Handle::open(&path).ok()
            } else {
                None
            };
            let path = opened.as_ref().and_then(Handle::path).unwrap_or(path);
            if opened.is_none() && !(path.is_absolute() && path.exists()) {
                if !is_loaded && !self.root_variables.contains(&origin) {
                    findings.note_absent(&path);
                }
                continue;
            }
            if !seen.insert(fs::canonicalize(&path).unwrap_or_else(|_| path.clone())) {
                continue;
            }

            let mut file = LibraryFile::named(path);
            let residents = handle::rocm_residents();
            let refusal = match self.try_file(&mut file, opened, judge) {
                Ok(accepted) => {
                    findings.note_chosen(&file, origin);
                    return (Some(accepted), findings);
                }
                Err(refusal) => refusal,
            };
            let stays = || {
                Handle::already_loaded(&file.path).is_some() || handle::rocm_residents() > residents
            };
            if self.is_exclusive && stays() {
                let refusal = refusal.and("the process holds it, and so can load no other");
                findings.note_refused(&file, origin, refusal);
                break;
            }
            findings.note_refused(&file, origin, refusal);
        }
        (None, findings)
    }

    fn try_file<J: Judge>(
        &self,
        file: &mut LibraryFile,
        opened: Option<Handle>,
        judge: &J,
    ) -> Result<J::Accepted, Refusal> {
        let missing = match file.read(self.symbols) {
            // The file of a loaded library may have been replaced since.
            _ if opened.is_some() => None,
            read => read.map_err(Refusal::Unloadable)?,
        };
        judge.check_file(file)?;
        if let Some(symbol) = missing {
            return Err(Refusal::lacks(symbol));
        }
        let handle = opened.map_or_else(|| Handle::open_with_companions(file), Ok);
        (handle.map_err(Refusal::Unloadable)?).keep_if(|library| judge.accept(library, file))
    }
}
