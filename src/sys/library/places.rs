//! The order in which a library is looked for.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use super::loader_path::LoaderPath;

/// Folders, separated by colons, that replace every other place on the disk.
const SEARCH_PATH_VARIABLE: &str = "ASYNC_HIP_LIBRARY_PATH";

pub(super) const LOADED: &str = "already loaded";
const BESIDE_RUNTIME: &str = "the runtime's folder";
const LOADER: &str = "the loader's path";
const DEFAULT: &str = "the default folder";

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

/// What to do about a missing library.
pub(crate) struct Advice {
    pub usual: &'static str,
    /// For when `ASYNC_HIP_LIBRARY_PATH` is set, and the other variables are ignored.
    pub with_search_path: &'static str,
}

impl Advice {
    pub fn text(&self) -> &'static str {
        value_of(SEARCH_PATH_VARIABLE).map_or(self.usual, |_| self.with_search_path)
    }
}

pub(crate) struct Candidate {
    /// Absolute, or else a bare name.
    pub path: PathBuf,
    pub origin: &'static str,
}

pub(crate) fn candidates(search: &Search<'_>, runtime: Option<&Path>) -> Vec<Candidate> {
    let mut all: Vec<Candidate> = Vec::new();
    let mut add = |origin: &'static str, paths: Vec<PathBuf>| {
        all.extend(paths.into_iter().map(|path| Candidate { path, origin }));
    };
    let in_folder = |folder: &Path| -> Vec<PathBuf> {
        let in_it = |name| path::absolute(folder.join(name)).ok();
        search.names.iter().filter_map(in_it).collect()
    };
    let in_root = |root: &Path| {
        library_folders()
            .map(|it| in_folder(&root.join(it)))
            .concat()
    };

    let all_names = search.names.iter().chain(search.retired_names);
    add(LOADED, all_names.map(PathBuf::from).collect());
    if let Some(list) = value_of(SEARCH_PATH_VARIABLE) {
        for folder in env::split_paths(&list) {
            // An empty entry does not mean the working directory, which may be anybody's.
            if folder.as_os_str().is_empty() {
                add(LOADER, LoaderPath::read().files(search.names));
            } else {
                add(SEARCH_PATH_VARIABLE, in_folder(&folder));
            }
        }
        return all;
    }
    for &variable in search.root_variables {
        if let Some(root) = value_of(variable) {
            add(variable, in_root(root.as_ref()));
        }
    }
    if let Some(folder) = runtime.and_then(Path::parent) {
        add(BESIDE_RUNTIME, in_folder(folder));
    }
    add(LOADER, LoaderPath::read().files(search.names));
    add(DEFAULT, in_root(search.default_root.as_ref()));
    all
}

/// Describes each variable that names a root in which none of its `candidates` exists.
pub(super) fn empty_roots(search: &Search<'_>, candidates: &[Candidate]) -> Vec<String> {
    let describe = |&variable: &&str| {
        let mut own = candidates
            .iter()
            .filter(|it| it.origin == variable)
            .peekable();
        own.peek()?;
        let (root, folders) = (value_of(variable)?, library_folders().join(", "));
        let problem = if Path::new(&root).is_dir() {
            format!("it is in none of that folder's {folders}")
        } else {
            "that is not a folder".to_owned()
        };
        (own.all(|it| !it.path.exists())).then(|| format!("{variable}={root:?} ({problem})"))
    };
    search.root_variables.iter().filter_map(describe).collect()
}

/// Below a root. The last is Debian's.
fn library_folders() -> [String; 3] {
    let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
    ["lib".to_owned(), "lib64".to_owned(), multiarch]
}

fn value_of(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}
