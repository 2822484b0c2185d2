//! Opens a library after checking it and its dependencies, since a damaged one crashes the loader.
//!
//! We cannot tell which copy of a dependency the loader will take, so every candidate must be
//! whole. A dependency that seems to be missing is left to the loader, unless that is certain.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::loader_path::LoaderPath;
use super::rocm::COMPANIONS;
use super::{Handle, LibraryFile};

impl Handle {
    pub fn open(path: &Path) -> Result<Self, String> {
        if path.is_absolute() {
            let mut file = LibraryFile::named(path.to_owned());
            file.read(&[])?;
            check_dependencies(&file)?;
        }
        Self::load(path)
    }

    /// Loads the ROCm libraries that `file` needs from its own folder, unless they are loaded
    /// already.
    pub fn open_with_companions(file: &LibraryFile) -> Result<Self, String> {
        check_dependencies(file)?;
        open_after_companions(file, &COMPANIONS)
    }
}

/// Loads them in the order of `wanted`, so that those that cannot be unloaded come last.
fn open_after_companions(file: &LibraryFile, wanted: &[&str]) -> Result<Handle, String> {
    let open = |&name: &&str| {
        let is_needed = file.needed.iter().any(|needed| needed == name);
        if !is_needed || Handle::already_loaded(name.as_ref()).is_some() {
            return None;
        }
        let mut companion = file.sibling(name)?;
        let others = Vec::from_iter(wanted.iter().copied().filter(|&other| other != name));
        let opened = (companion.read(&[])).and_then(|_| open_after_companions(&companion, &others));
        Some(opened.map_err(|reason| format!("as for its own {name}, {reason}")))
    };
    let _companions: Vec<Handle> = wanted.iter().filter_map(open).collect::<Result<_, _>>()?;
    Handle::load(&file.path)
}

/// Fails if `file` needs a damaged library, however indirectly, or itself needs a missing one.
fn check_dependencies(file: &LibraryFile) -> Result<(), String> {
    let loader = LoaderPath::read();
    check_below(&loader, file, &[], &mut HashSet::new())?;
    // Only the loader knows what `$LIB` stands for, and which processor's subfolder it takes.
    let is_plain = |folder: &PathBuf| {
        !folder.to_string_lossy().contains('$') && !folder.join("glibc-hwcaps").exists()
    };
    if file.run_path.iter().all(is_plain) {
        let is_unseen = |name: &&String| copies(&loader, file, &file.run_path, name).is_empty();
        for name in file.needed.iter().filter(is_unseen) {
            // It may be loaded already, and the loader may know more places.
            Handle::open(Path::new(name))?;
        }
    }
    Ok(())
}

fn check_below(
    loader: &LoaderPath,
    file: &LibraryFile,
    inherited: &[PathBuf],
    seen: &mut HashSet<PathBuf>,
) -> Result<(), String> {
    let run_path = [&file.run_path, inherited].concat();
    let is_wanted = |name: &&String| Handle::already_loaded(name.as_ref()).is_none();
    for name in file.needed.iter().filter(is_wanted) {
        for path in copies(loader, file, &run_path, name) {
            if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                continue;
            }
            let which = match path.parent() == file.path.parent() {
                true => format!("its own {name}"),
                false => path.display().to_string(),
            };
            let mut copy = LibraryFile::named(path);
            (copy
                .read(&[])
                .and_then(|_| check_below(loader, &copy, &run_path, seen)))
            .map_err(|reason| format!("as for {which}, {reason}"))?;
        }
    }
    Ok(())
}

/// The files that may be loaded for `name`, which `file` needs.
fn copies(
    loader: &LoaderPath,
    file: &LibraryFile,
    run_path: &[PathBuf],
    name: &str,
) -> Vec<PathBuf> {
    let beside = file.path.with_file_name(name);
    if COMPANIONS.contains(&name) && beside.exists() {
        return vec![beside];
    }
    let in_run_path = run_path.iter().map(|folder| folder.join(name));
    let all = in_run_path.chain(loader.files(&[name]));
    // The loader skips those for other processors.
    Vec::from_iter(
        all.filter(|path| path.is_absolute() && path.exists() && !LibraryFile::is_elf_32(path)),
    )
}
