//! Prints each finding as it comes, and at the end the text for a bug report.

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use async_hip::DeviceId;

use crate::part::{Part, Verdict};
use crate::survey::{Health, Survey};
use crate::system;

#[derive(Default)]
pub struct Report {
    /// The text to paste.
    lines: Vec<String>,
    passed: usize,
    failed: usize,
    skipped: usize,
}

impl Report {
    pub fn begin() -> io::Result<Self> {
        let mut report = Self::default();
        report.add("System".to_owned())?;
        for line in system::describe() {
            report.add(item(&line))?;
        }
        Ok(report)
    }

    pub fn add_survey(&mut self, Survey { backend, facts }: &Survey) -> io::Result<()> {
        self.add(format!("\nBackend {backend}"))?;
        for line in &facts.lines {
            self.add(item(line))?;
        }
        match &facts.health {
            Health::Ready => {}
            Health::Absent(reason) => self.add(item(reason))?,
            Health::Doubtful(reason) | Health::Broken(reason) => {
                self.add(item(&format!("PROBLEM: {reason}")))?;
            }
        }
        for quirk in &facts.quirks {
            writeln!(io::stdout(), "{}", item(quirk))?;
            self.lines.extend(quirk.lines().next().map(item));
        }
        Ok(())
    }

    pub fn begin_self_test(&mut self, device: DeviceId) -> io::Result<()> {
        self.add(format!("\nSelf-test on {device}"))
    }

    pub fn add_missing_device(&mut self, device: DeviceId) -> io::Result<()> {
        self.add(format!(
            "\nPROBLEM: {device} is not among the devices above"
        ))
    }

    pub fn add_verdict(&mut self, part: Part, verdict: &Verdict) -> io::Result<()> {
        let (count, text) = match verdict {
            Verdict::Passed => (&mut self.passed, "passed".to_owned()),
            Verdict::Skipped(reason) => (&mut self.skipped, format!("skipped: {reason}")),
            Verdict::Failed(reason) => (&mut self.failed, format!("FAILED: {reason}")),
        };
        *count += 1;
        self.add(item(&format!("{:<12} {text}", part.name())))
    }

    pub fn finish(mut self, surveys: &[Survey], tested: &[DeviceId]) -> io::Result<ExitCode> {
        let has_gpu = tested.iter().any(|device| device.backend().is_gpu());
        let mut is_well = self.failed == 0 && !tested.is_empty();
        let (passed, failed, skipped) = (self.passed, self.failed, self.skipped);
        let mut summary = vec![format!(
            "{passed} passed, {failed} failed, {skipped} skipped."
        )];
        for Survey { backend, facts } in surveys {
            let state = match facts.health {
                Health::Ready | Health::Absent(_) => continue,
                // Beside a GPU that works, that is mostly the processor's own graphics.
                Health::Doubtful(_) if has_gpu => "was not tested",
                Health::Doubtful(_) | Health::Broken(_) => {
                    is_well = false;
                    "is BROKEN"
                }
            };
            summary.push(format!(
                "The {backend} backend {state}: see its problem above."
            ));
        }
        if tested.is_empty() {
            summary.push("NOTHING was tested, since there is no device to use.".to_owned());
        } else if !has_gpu {
            summary.push("NO GPU was tested, only the CPU.".to_owned());
        }
        summary.push(format!("Result: {}", if is_well { "ok" } else { "FAILED" }));
        self.lines.push(format!("\n{}", summary.join("\n")));

        writeln!(io::stdout(), "\nFor a bug report, paste this:\n")?;
        writeln!(
            io::stdout(),
            "```text\n{}\n```",
            without_home(&self.lines.join("\n"))
        )?;
        Ok(if is_well {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    fn add(&mut self, line: String) -> io::Result<()> {
        writeln!(io::stdout(), "{line}")?;
        self.lines.push(line);
        Ok(())
    }
}

fn item(text: &str) -> String {
    format!("  {}", text.replace('\n', "\n      "))
}

/// The home folder has the user's name in it.
fn without_home(text: &str) -> String {
    let home = env::var("HOME").unwrap_or_default();
    match home.trim_end_matches('/') {
        "" => text.to_owned(),
        home => text.replace(&format!("{home}/"), "~/"),
    }
}
