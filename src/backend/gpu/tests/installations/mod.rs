//! Machines with several installations, made of stubs that note what is done to them.

// HIP's tests are left out with it.
#![cfg_attr(feature = "hip-sys", allow(dead_code))]

mod compilers;
mod runtimes;
mod stubs;
mod vendors;

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::backend::Backend;
use crate::backend::gpu::inspect;
use crate::sys::child_test;
use crate::sys::library::Handle;

const ROOT_VARIABLE: &str = "ASYNC_HIP_TEST_STUBS";
const SEARCH_VARIABLES: [&str; 6] = [
    "ASYNC_HIP_LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "ROCM_PATH",
    "HIP_PATH",
    "CUDA_HOME",
    "CUDA_PATH",
];

/// A folder of installations.
struct Machine(PathBuf);

/// Runs `body` in a process of its own. The variables list folders of the machine.
fn on_machine(
    install: impl FnOnce(&Machine),
    variables: &[(&str, &str)],
    body: impl FnOnce(&Machine),
) {
    if let Some(root) = env::var_os(ROOT_VARIABLE) {
        return body(&Machine(root.into()));
    }
    let root = tempfile::tempdir().unwrap();
    let machine = Machine(root.path().to_owned());
    install(&machine);
    let paths = |list: &str| env::join_paths(list.split(':').map(|it| machine.0.join(it))).unwrap();
    let values = Vec::from_iter(variables.iter().map(|&(name, list)| (name, paths(list))));
    let variables = (SEARCH_VARIABLES.map(|name| (name, "".as_ref())).into_iter())
        .chain(values.iter().map(|(name, value)| (*name, &**value)))
        .chain([(ROOT_VARIABLE, root.path().as_os_str())]);
    child_test::output_of(variables, || ());
}

impl Machine {
    /// The stubs to which `event` has happened, in order.
    fn log(&self, event: &str) -> Vec<String> {
        let log = fs::read_to_string(self.0.join("log")).unwrap_or_default();
        let stub = |line: &str| Some(line.strip_prefix(event)?.trim().to_owned());
        log.lines().filter_map(stub).collect()
    }

    /// As a program that uses the library itself would.
    fn preload(&self, file: &str) {
        Handle::open(&self.0.join(file)).unwrap().keep();
    }

    /// Each library of this name that the search came across, as `folder, origin: verdict`.
    fn verdicts(&self, backend: Backend, name: &str) -> Vec<String> {
        let libraries = inspect(backend).unwrap().libraries;
        let named = libraries.iter().filter(|it| it.name().contains(name));
        let verdicts = named.map(|library| {
            let folder = library.path().parent().unwrap();
            let folder: &Path = folder.strip_prefix(&self.0).unwrap_or(folder);
            let verdict = library.passed_over().unwrap_or("used");
            format!("{}, {}: {verdict}", folder.display(), library.origin())
        });
        verdicts.collect()
    }
}

#[track_caller]
fn assert_mentions(text: impl ToString, phrases: &[&str]) {
    let text = text.to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is not in: {text}");
    }
}
