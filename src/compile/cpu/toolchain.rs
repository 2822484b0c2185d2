//! Finds and runs the system's C++ compiler, in a folder of its own.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use tempfile::TempDir;

use super::process::{self, Outcome};
use crate::compile::headers::cpu::HEADERS;
use crate::compile::{CompilerIdentity, FileStamp};
use crate::error::{Error, Result};

/// These lead the compiler to other programs, headers or libraries.
const SEARCH_VARIABLES: [&str; 6] = [
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "LIBRARY_PATH",
    "CCC_OVERRIDE_OPTIONS",
];

/// The compiler's working directory. All paths are relative to it, so none shows in a message.
pub(super) struct Workspace(TempDir);

impl Workspace {
    pub(super) fn new() -> Result<Self> {
        // What is built here gets loaded, so nobody else may change it.
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("async-hip-")
            .permissions(private)
            .tempdir();
        let workspace = Self(folder.map_err(|cause| Error::io(env::temp_dir(), cause))?);
        for (name, text) in HEADERS {
            workspace.write(&format!("include/{name}"), text)?;
        }
        Ok(workspace)
    }

    pub(super) fn write(&self, name: &str, text: impl AsRef<[u8]>) -> Result<()> {
        let path = self.0.path().join(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text))
            .map_err(|cause| Error::io(path, cause))
    }

    pub(super) fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.0.path().join(name);
        fs::read(&path).map_err(|cause| Error::io(path, cause))
    }
}

/// The commands to try, in order.
pub(crate) struct Toolchain {
    candidates: Vec<String>,
}

impl Toolchain {
    pub fn from_environment() -> Self {
        Self::new(env::var_os("CXX"))
    }

    /// `chosen` is a path, or a command with arguments such as `ccache g++`.
    pub fn new(chosen: Option<OsString>) -> Self {
        let chosen = chosen.map(|command| command.to_string_lossy().trim().to_owned());
        let candidates = match chosen.filter(|command| !command.is_empty()) {
            Some(command) => vec![command],
            None => ["c++", "g++", "clang++"].map(str::to_owned).into(),
        };
        Self { candidates }
    }

    /// Compiles nothing. None if there is no compiler that answers, or if the command has
    /// arguments that are not programs, since those may name any input.
    pub(super) fn identity(&self) -> Option<CompilerIdentity> {
        let (command, _) = self.installed().ok()?;
        let (program, arguments) = split(command);
        let mut files = Vec::new();
        for word in [program].into_iter().chain(arguments.split_whitespace()) {
            let programs = Some(programs_named(word)).filter(|found| !found.is_empty())?;
            files.extend(programs.iter().filter_map(|path| FileStamp::of(path)));
        }
        // A wrapper can run anything, so ask what would run. The answer has the compiler's version,
        // its path, and all of its flags.
        let dry_run = ["-###", "-S", "-x", "c++", "/dev/null", "-o", "-"];
        let plan = self.execute(Path::new("/"), &dry_run).ok()?.ok()?;
        let named = words(&plan).filter(|word| word.starts_with('/'));
        files.extend(named.filter_map(|path| FileStamp::of(Path::new(path))));

        let variables = SEARCH_VARIABLES.map(|name| env::var_os(name).unwrap_or_default());
        let settings = [command.into(), plan.into()].into_iter().chain(variables);
        Some(CompilerIdentity {
            files,
            settings: settings.collect(),
        })
    }

    /// The inner error is the log of a compiler that ran and failed.
    pub(super) fn run(
        &self,
        workspace: &Workspace,
        arguments: &[&str],
    ) -> Result<Result<(), String>> {
        Ok(self.execute(workspace.0.path(), arguments)?.map(drop))
    }

    /// As `run`, with the messages of a compiler that succeeded.
    fn execute(&self, folder: &Path, arguments: &[&str]) -> Result<Result<String, String>> {
        let (command, program) = self.installed()?;
        let options = split(command).1.split_whitespace();
        let arguments = Vec::from_iter(options.chain(arguments.iter().copied()));
        let outcome = process::run(&program, &arguments, folder)
            .map_err(|cause| Error::io(process::SHELL, cause))?;
        Ok(match outcome.status {
            0 => Ok(outcome.stderr),
            _ => Err(tidy_log(command, &outcome)),
        })
    }

    /// The first command whose program exists, and that program.
    fn installed(&self) -> Result<(&str, PathBuf)> {
        let found = self.candidates.iter().find_map(|command| {
            let program = programs_named(split(command).0).into_iter().next()?;
            Some((command.as_str(), program))
        });
        found.ok_or_else(|| Error::CompilerMissing {
            compiler: "a C++ compiler",
            tried: self.candidates.clone(),
            advice: "install g++ or clang++ (`apt install g++`, `dnf install gcc-c++`), \
                     or set CXX to the path of one",
        })
    }
}

/// The words of the commands that a compiler prints, which are quoted where they have spaces.
fn words(commands: &str) -> impl Iterator<Item = &str> {
    let lines = commands.lines();
    lines.flat_map(|line| line.split('"').chain(line.split_whitespace()))
}

/// A command's program, and its arguments.
fn split(command: &str) -> (&str, &str) {
    command
        .split_once(char::is_whitespace)
        .filter(|_| !Path::new(command).is_file())
        .unwrap_or((command, ""))
}

/// Every match on the `PATH`, since the first may be a wrapper, such as ccache, that runs the next.
fn programs_named(name: &str) -> Vec<PathBuf> {
    let paths: Vec<PathBuf> = if name.contains('/') {
        vec![name.into()]
    } else {
        let list = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        env::split_paths(&list).map(|dir| dir.join(name)).collect()
    };
    let can_run = |found: fs::Metadata| found.is_file() && found.permissions().mode() & 0o111 != 0;
    (paths.iter())
        .filter(|path| path.metadata().is_ok_and(can_run))
        // A relative path means relative to this process, not to the compiler's folder.
        .filter_map(|path| path::absolute(path).ok())
        .collect()
}

/// Keeps what concerns the user's source.
fn tidy_log(command: &str, outcome: &Outcome) -> String {
    const NOISE: &[&str] = &[
        "compilation terminated",
        "ld returned",
        "linker command failed",
        "from include/async_hip/prelude.h",
        "from ./include/async_hip/prelude.h",
        "<command-line>",
        "<built-in>",
        ".o: in function",
        "final link failed",
    ];
    let mut lines: Vec<_> = (outcome.stderr)
        .lines()
        .filter(|line| !NOISE.iter().any(|noise| line.contains(noise)))
        .map(without_linkers_position)
        .collect();
    lines.dedup();
    if lines.is_empty() {
        format!(
            "`{command}` failed without a message (exit status: {})",
            outcome.status
        )
    } else {
        lines.join("\n")
    }
}

/// The linker places an undefined symbol in the generated file, which the user never sees.
fn without_linkers_position(line: &str) -> &str {
    match line.find("undefined ") {
        Some(start) if line.contains(":(") => &line[start..],
        _ => line,
    }
}
