//! Finds and runs an example.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use async_hip::{Backend, Device, DeviceInfo};
use tempfile::TempDir;

/// An example, with an empty folder as its working directory and its cache.
pub struct Example {
    program: PathBuf,
    folder: TempDir,
    variables: Vec<(&'static str, &'static str)>,
}

impl Example {
    pub fn new(name: &str) -> Self {
        // Both cargo's `deps` folder and the bundle's `tests` lie beside `examples`.
        let this = env::current_exe().unwrap();
        let program = this.ancestors().nth(2).unwrap().join("examples").join(name);
        assert!(
            is_up_to_date(&program),
            "{} is missing or older than its sources: run `cargo build --examples`",
            program.display()
        );
        Self {
            program,
            folder: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
        }
    }

    pub fn with_variable(mut self, name: &'static str, value: &'static str) -> Self {
        self.variables.push((name, value));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns the lines that it printed.
    #[track_caller]
    pub fn succeeds(&self, arguments: &[&str]) -> Vec<String> {
        let (stdout, _) = self.run(arguments, 0);
        stdout.lines().map(str::to_owned).collect()
    }

    /// It must give `reason` in an error of one line.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str], reason: &str) {
        let (_, stderr) = self.run(arguments, 1);
        let is_one_line = stderr.starts_with("error: ") && stderr.lines().count() == 1;
        assert!(
            is_one_line && stderr.contains(reason),
            "{arguments:?} should say `{reason}`: {stderr}"
        );
    }

    #[track_caller]
    pub fn refuses_usage(&self, arguments: &[&str], reason: &str) {
        let (_, stderr) = self.run(arguments, 2);
        assert!(
            stderr.contains(reason),
            "{arguments:?} should say `{reason}`: {stderr}"
        );
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env("XDG_CACHE_HOME", self.folder.path())
            .envs(self.variables.iter().copied());
        command
    }

    /// Returns its standard output and its standard error.
    #[track_caller]
    pub fn run(&self, arguments: &[&str], exit_code: i32) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(
            output.status.code(),
            Some(exit_code),
            "{arguments:?}\n{stdout}{stderr}"
        );
        (stdout, stderr)
    }
}

/// Cargo lists a program's sources in a `.d` file beside it. A bundle has no such list.
fn is_up_to_date(program: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
    let built = modified(program);
    let list = fs::read_to_string(program.with_extension("d")).unwrap_or_default();
    let mut sources = list.split_whitespace().skip(1);
    built.is_some() && sources.all(|source| modified(source.as_ref()) <= built)
}

pub fn all_devices() -> Vec<DeviceInfo> {
    futures::executor::block_on(Device::list()).unwrap()
}

pub fn best_device() -> DeviceInfo {
    all_devices().remove(0)
}

/// `count` devices of the backend under test. There may be only one GPU, so that is repeated.
pub fn devices(count: usize) -> Vec<String> {
    let backend = best_device().id.backend();
    let index = |i| if backend == Backend::Cpu { i } else { 0 };
    (0..count)
        .map(|i| format!("{backend}:{}", index(i)))
        .collect()
}
