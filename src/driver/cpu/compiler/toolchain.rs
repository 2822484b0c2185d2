//! Finds and runs the system's C++ compiler, in a folder of its own.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs, io};

use tempfile::TempDir;

use super::headers::HEADERS;
use crate::driver::{CompilerIdentity, Stamp};
use crate::error::{Error, Result};

/// These lead the compiler to other programs, headers or libraries.
const STEERING_VARIABLES: [&str; 6] = [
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
pub(in crate::driver::cpu) struct Toolchain {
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

    /// Found without running anything. None if there is no compiler, or if the command has
    /// arguments that are not programs, since those may name any input.
    pub(super) fn identity(&self) -> Option<CompilerIdentity> {
        let is_installed = |command: &&String| !programs_named(split(command).0).is_empty();
        let command = self.candidates.iter().find(is_installed)?;
        let (program, arguments) = split(command);
        let mut files = Vec::new();
        for word in [program].into_iter().chain(arguments.split_whitespace()) {
            let programs = Some(programs_named(word)).filter(|found| !found.is_empty())?;
            files.extend(programs);
        }
        let variables = STEERING_VARIABLES.map(|name| env::var_os(name).unwrap_or_default());
        Some(CompilerIdentity {
            files,
            settings: [command.into()].into_iter().chain(variables).collect(),
        })
    }

    /// The major version, if the compiler is g++. The inner error is as for `run`.
    pub(super) fn gcc_version(&self, workspace: &Workspace) -> Result<Result<Option<u32>, String>> {
        workspace.write("version.cpp", "#ifndef __clang__\n__GNUC__\n#endif\n")?;
        if let Err(log) = self.run(workspace, &["-E", "-P", "version.cpp", "-o", "version"])? {
            return Ok(Err(log));
        }
        let version = workspace.read("version")?;
        Ok(Ok(String::from_utf8_lossy(&version).trim().parse().ok()))
    }

    /// The inner error is the log of a compiler that ran and failed.
    pub(super) fn run(
        &self,
        workspace: &Workspace,
        arguments: &[&str],
    ) -> Result<Result<(), String>> {
        use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
        for candidate in &self.candidates {
            match run_in(workspace.0.path(), candidate, arguments) {
                Ok(output) if output.status.success() => return Ok(Ok(())),
                Ok(output) => return Ok(Err(tidy_log(candidate, &output))),
                Err(cause)
                    if matches!(cause.kind(), NotFound | NotADirectory | PermissionDenied) => {}
                Err(cause) => return Err(Error::io(candidate, cause)),
            }
        }
        Err(Error::CompilerMissing {
            compiler: "a C++ compiler",
            tried: self.candidates.clone(),
            advice: "install g++ or clang++ (`apt install g++`, `dnf install gcc-c++`), \
                     or set CXX to the path of one",
        })
    }
}

/// A command's program, and its arguments.
fn split(command: &str) -> (&str, &str) {
    command
        .split_once(char::is_whitespace)
        .filter(|_| !Path::new(command).is_file())
        .unwrap_or((command, ""))
}

/// Every match on the `PATH`, since the first may be a wrapper, such as ccache, that runs the next.
fn programs_named(name: &str) -> Vec<Stamp> {
    let paths: Vec<PathBuf> = if name.contains('/') {
        vec![name.into()]
    } else {
        let list = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&list).map(|dir| dir.join(name)).collect()
    };
    let can_run = |found: fs::Metadata| found.permissions().mode() & 0o111 != 0;
    let mut stamps: Vec<_> = (paths.iter())
        .filter(|path| path.metadata().is_ok_and(can_run))
        .filter_map(|path| Stamp::of(path))
        .collect();
    stamps.dedup();
    stamps
}

fn run_in(folder: &Path, command: &str, arguments: &[&str]) -> io::Result<Output> {
    let (program, options) = split(command);
    // A relative path means relative to this process, not to `folder`.
    let program = if program.contains('/') {
        path::absolute(program)?
    } else {
        program.into()
    };
    Command::new(program)
        .args(options.split_whitespace())
        .args(arguments)
        .current_dir(folder)
        .env("TMPDIR", ".")
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .output()
}

/// Keeps what concerns the user's source.
fn tidy_log(command: &str, output: &Output) -> String {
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
    let log = String::from_utf8_lossy(&output.stderr);
    let mut lines: Vec<_> = log
        .lines()
        .filter(|line| !NOISE.iter().any(|noise| line.contains(noise)))
        .map(without_linkers_position)
        .collect();
    lines.dedup();
    if lines.is_empty() {
        format!("`{command}` failed without a message ({})", output.status)
    } else {
        lines.join("\n")
    }
}

/// The linker places an undefined symbol in the generated file, which the user never sees.
fn without_linkers_position(line: &str) -> &str {
    match line.find("undefined ") {
        Some(start) if line.contains(super::UNIT) => &line[start..],
        _ => line,
    }
}
