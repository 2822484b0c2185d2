//! Checks what a library is linked to, before the loader maps any of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::handle::COMPANIONS;
use super::{Handle, LibraryFile, loader_path};

/// Fails if `file` needs a library, however indirectly, that is missing or damaged.
pub(super) fn check(file: &LibraryFile) -> Result<(), String> {
    check_below(file, &[], &mut HashSet::new())
}

fn check_below(
    file: &LibraryFile,
    inherited: &[PathBuf],
    seen: &mut HashSet<String>,
) -> Result<(), String> {
    let run_path = [&file.run_path, inherited].concat();
    for name in &file.needed {
        if !seen.insert(name.clone()) || Handle::already_loaded(name.as_ref()).is_some() {
            continue;
        }
        let companion = COMPANIONS.contains(&&**name);
        let companion = companion.then(|| file.path.with_file_name(name));
        let in_run_path = run_path.iter().map(|folder| folder.join(name));
        let own = (companion.into_iter().chain(in_run_path)).find(|path| path.exists());
        if let Some(path) = own {
            let mut own = LibraryFile::named(path);
            (own.read(&[])
                .and_then(|_| check_below(&own, &run_path, seen)))
            .map_err(|reason| format!("as for its own {name}, {reason}"))?;
            continue;
        }

        // The loader skips those for other processors.
        let others = loader_path::files(&[name]).into_iter();
        let mut others = others.filter(|path| path.is_absolute() && LibraryFile::is_elf_64(path));
        // Only the loader knows what `$LIB` and `$PLATFORM` stand for.
        let is_known = |folder: &PathBuf| !folder.to_string_lossy().contains('$');
        if let Some(path) = others.next() {
            let mut other = LibraryFile::named(path);
            (other
                .read(&[])
                .and_then(|_| check_below(&other, &run_path, seen)))
            .map_err(|reason| format!("as for {}, {reason}", other.path.display()))?;
        } else if run_path.iter().all(is_known) {
            // It may know more places, too.
            Handle::open(Path::new(name))?;
        }
    }
    Ok(())
}
