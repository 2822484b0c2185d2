//! Runs this program again, with a time-out, and says how that ended.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use tempfile::TempDir;

/// What a child prints once its results have been checked, and only its exit is left.
const CHECKED: &str = "doctor: the results are right";
/// A process that is stuck in a kernel driver may outlast even SIGKILL.
const KILL_PATIENCE: Duration = Duration::from_secs(5);
const MOST_LINES: usize = 12;

pub fn finish(code: u8) -> ExitCode {
    println!("{CHECKED}");
    code.into()
}

pub struct Children {
    timeout: Duration,
    folder: TempDir,
}

pub struct Ended {
    pub stdout: String,
    /// What went wrong, with the end of what the child wrote about it.
    pub failure: Option<String>,
    pub has_timed_out: bool,
}

impl Children {
    pub fn new(timeout: Duration) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self { timeout, folder })
    }

    /// The child must end with `code`.
    pub fn run(&self, arguments: &[String], code: u8) -> Ended {
        self.try_run(arguments, code).unwrap_or_else(|error| Ended {
            stdout: String::new(),
            failure: Some(format!("its process could not be run: {error}")),
            has_timed_out: false,
        })
    }

    /// As `run`, for a child that must also get as far as [`finish`].
    pub fn check(&self, arguments: &[String], code: u8) -> Ended {
        let mut ended = self.run(arguments, code);
        ended.failure = match (ended.failure, ended.stdout.contains(CHECKED)) {
            (Some(failure), true) => Some(format!("the results were right, but then {failure}")),
            (None, false) => Some("it ended before it had checked its results".to_owned()),
            (failure, _) => failure,
        };
        ended
    }

    fn try_run(&self, arguments: &[String], code: u8) -> io::Result<Ended> {
        // Unlike pipes, files never fill up, and need no grandchild to close them.
        let own = tempfile::tempdir_in(&self.folder)?;
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| own.path().join(name));
        let mut child = Command::new(env::current_exe()?)
            .args(arguments)
            // An empty cache at first, so that the compiler is tested too.
            .env("ASYNC_HIP_CACHE_DIR", self.folder.path().join("cache"))
            .stdin(Stdio::null())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?)
            .spawn()?;
        let status = wait(&mut child, self.timeout)?;
        if status.is_none() {
            child.kill()?;
            wait(&mut child, KILL_PATIENCE)?;
        }

        let said = read(&stderr)?;
        let cause = match status.map(|status| (status, status.code())) {
            None => Some(format!(
                "it timed out after {} s; --timeout gives it longer",
                self.timeout.as_secs()
            )),
            Some((status, None)) => Some(format!("it crashed with {status}")),
            Some((_, Some(actual))) if actual == i32::from(code) => None,
            Some((_, Some(1))) if said.starts_with("error: ") => Some(String::new()),
            Some((_, Some(actual))) => Some(format!("it ended with code {actual}, not {code}")),
        };
        Ok(Ended {
            stdout: read(&stdout)?,
            failure: cause.map(|cause| explain(&cause, &said)),
            has_timed_out: status.is_none(),
        })
    }
}

fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < limit {
        thread::sleep(Duration::from_millis(10));
    }
    child.try_wait()
}

fn read(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// An error starts with its point, and a runtime's log ends with it, so both ends are kept.
fn explain(cause: &str, said: &str) -> String {
    let said = said.strip_prefix("error: ").unwrap_or(said);
    let mut lines: Vec<&str> = [cause].into_iter().chain(said.lines()).collect();
    lines.retain(|line| !line.trim().is_empty());
    if lines.len() > MOST_LINES {
        lines.splice(MOST_LINES / 2..lines.len() - MOST_LINES / 2, ["..."]);
    }
    lines.join("\n")
}
