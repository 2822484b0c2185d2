//! Checks what a library is linked to, before the loader maps any of it.
//!
//! Which copy of a library the loader takes depends on too much to tell. So every copy that it
//! might take must be whole, and what is missing is left to it unless that is certain.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::handle::COMPANIONS;
use super::{Handle, LibraryFile, loader_path};

/// Fails if `file` needs a damaged library, however indirectly, or itself needs a missing one.
pub(super) fn check(file: &LibraryFile) -> Result<(), String> {
    check_below(file, &[], &mut HashSet::new())?;
    // Only the loader knows what `$LIB` stands for, and which processor's subfolder it takes.
    let is_plain = |folder: &PathBuf| {
        !folder.to_string_lossy().contains('$') && !folder.join("glibc-hwcaps").exists()
    };
    if file.run_path.iter().all(is_plain) {
        let is_unseen = |name: &&String| copies(file, &file.run_path, name).is_empty();
        for name in file.needed.iter().filter(is_unseen) {
            // It may be loaded already, and the loader may know more places.
            Handle::open(Path::new(name))?;
        }
    }
    Ok(())
}

fn check_below(
    file: &LibraryFile,
    inherited: &[PathBuf],
    seen: &mut HashSet<PathBuf>,
) -> Result<(), String> {
    let run_path = [&file.run_path, inherited].concat();
    let is_wanted = |name: &&String| Handle::already_loaded(name.as_ref()).is_none();
    for name in file.needed.iter().filter(is_wanted) {
        for path in copies(file, &run_path, name) {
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
                .and_then(|_| check_below(&copy, &run_path, seen)))
            .map_err(|reason| format!("as for {which}, {reason}"))?;
        }
    }
    Ok(())
}

/// The files that may be loaded for `name`, which `file` needs.
fn copies(file: &LibraryFile, run_path: &[PathBuf], name: &str) -> Vec<PathBuf> {
    let beside = file.path.with_file_name(name);
    if COMPANIONS.contains(&name) && beside.exists() {
        return vec![beside];
    }
    let in_run_path = run_path.iter().map(|folder| folder.join(name));
    let all = in_run_path.chain(loader_path::files(&[name]));
    // The loader skips those for other processors.
    Vec::from_iter(
        all.filter(|path| path.is_absolute() && path.exists() && !LibraryFile::is_elf_32(path)),
    )
}
