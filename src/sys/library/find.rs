//! Tries the candidates for a library until one fits.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;

use super::places::{self, Candidate};
use super::rocm::COMPANIONS;
use super::{Findings, Handle, LibraryFile, Refusal, Search};

/// Decides whether a library fits.
pub(crate) trait Validator {
    type Accepted;

    fn check_file(&self, file: &LibraryFile) -> Result<(), Refusal>;

    /// It must not initialise the library. If it refuses, it must keep nothing of the library,
    /// which is then closed.
    fn accept(
        &self,
        library: &'static Library,
        file: &LibraryFile,
    ) -> Result<Self::Accepted, Refusal>;
}

impl Search<'_> {
    /// Loads the first library that fits, for the rest of the process's life.
    ///
    /// `runtime` is the file of a library that it has to work with. That file's folder is searched
    /// too.
    pub(crate) fn find<V: Validator>(
        &self,
        runtime: Option<&Path>,
        validator: &V,
    ) -> (Option<V::Accepted>, Findings) {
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
            let companions = loaded_companions();
            let refusal = match self.try_file(&mut file, opened, validator) {
                Ok(accepted) => {
                    findings.note_chosen(&file, origin);
                    return (Some(accepted), findings);
                }
                Err(refusal) => refusal,
            };
            let stays =
                || Handle::already_loaded(&file.path).is_some() || loaded_companions() > companions;
            if self.is_exclusive && stays() {
                let refusal = refusal.and("the process holds it, and so can load no other");
                findings.note_refused(&file, origin, refusal);
                break;
            }
            findings.note_refused(&file, origin, refusal);
        }
        (None, findings)
    }

    fn try_file<V: Validator>(
        &self,
        file: &mut LibraryFile,
        opened: Option<Handle>,
        validator: &V,
    ) -> Result<V::Accepted, Refusal> {
        let missing = match file.read(self.symbols) {
            // The file of a loaded library may have been replaced since.
            _ if opened.is_some() => None,
            read => read.map_err(Refusal::Unloadable)?,
        };
        validator.check_file(file)?;
        if let Some(symbol) = missing {
            return Err(Refusal::lacks(symbol));
        }
        let handle = opened.map_or_else(|| Handle::open_with_companions(file), Ok);
        (handle.map_err(Refusal::Unloadable)?).keep_if(|library| validator.accept(library, file))
    }
}

/// How many of the libraries that ROCm's runtime depends on are loaded.
fn loaded_companions() -> usize {
    let loaded = |name: &&str| Handle::already_loaded(name.as_ref());
    COMPANIONS.iter().filter_map(loaded).count()
}
