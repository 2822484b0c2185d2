//! Runs a program and learns how it ended, whatever this process does about `SIGCHLD`.
//!
//! A process that ignores the signal, or has a handler that reaps every child, cannot wait for a
//! child's status. So a shell waits for the program, and prints the status.

use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::ptr;

pub(super) const SHELL: &str = "/bin/sh";

/// The program and its arguments reach the shell as parameters, which it does not interpret.
const SCRIPT: &str = r#""$@" 2>&1 >/dev/null; printf '\n%d' "$?""#;

pub(super) struct Outcome {
    /// As a shell gives it: 128 more than its number if a signal ended the program.
    pub status: u8,
    pub stderr: String,
}

pub(super) fn run(program: &Path, arguments: &[&str], folder: &Path) -> io::Result<Outcome> {
    let (mut reader, writer) = io::pipe()?;
    let mut command = Command::new(SHELL);
    command
        .args(["-c", SCRIPT, "sh"])
        .arg(program)
        .args(arguments)
        .current_dir(folder)
        .env("TMPDIR", ".")
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .stderr(writer.try_clone()?)
        .stdout(writer);
    // The compiler would inherit that, and it waits for children too. Only done where needed,
    // since a hook makes `spawn` copy this process's page tables.
    if ignores_children() {
        let restore = || {
            // SAFETY: this takes no pointers.
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: `signal` may be called between `fork` and `exec`.
        unsafe { command.pre_exec(restore) };
    }
    let mut shell = command.spawn()?;
    // It holds the pipe's other end open.
    drop(command);
    let mut output = Vec::new();
    let read = reader.read_to_end(&mut output);
    // Fails if the shell has been reaped already.
    let _ = shell.wait();
    read?;

    let output = String::from_utf8_lossy(&output);
    let outcome = output.rsplit_once('\n').and_then(|(stderr, status)| {
        Some(Outcome {
            status: status.parse().ok()?,
            stderr: stderr.to_owned(),
        })
    });
    outcome.ok_or_else(|| io::Error::other("it was killed while it waited for the compiler"))
}

fn ignores_children() -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only fills in the old one, for which zeros are valid too.
    let action = unsafe {
        libc::sigaction(libc::SIGCHLD, ptr::null(), action.as_mut_ptr());
        action.assume_init()
    };
    action.sa_sigaction == libc::SIG_IGN
}
