//! The progress bar, the failures and the summary.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use async_hip::Device;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::Result;
use crate::folder::{Folder, Job};

pub struct Report {
    /// Drawn only on a terminal.
    bar: ProgressBar,
    device: String,
    start: Instant,
    failures: AtomicUsize,
}

impl Report {
    pub fn new(device: &Device, pictures: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, {eta} left");
        Self {
            bar: ProgressBar::new(pictures as u64)
                .with_style(style.expect("the template is valid"))
                .with_finish(ProgressFinish::AndClear),
            device: device.info().to_string(),
            start: Instant::now(),
            failures: AtomicUsize::new(0),
        }
    }

    /// This blocks while the terminal is busy.
    pub fn note(&self, job: &Job, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.failures.fetch_add(1, Relaxed);
            let name = job.input.display();
            self.bar.suspend(|| eprintln!("{name}: {error}"));
        }
        self.bar.inc(1);
    }

    /// Fails if any picture did.
    pub fn summarize(&self, folder: &Folder) -> Result<()> {
        self.bar.finish_and_clear();
        let (all, failed) = (folder.jobs.len(), self.failures.load(Relaxed));
        let (output, time) = (folder.output.display(), self.start.elapsed());
        println!("Device: {}", self.device);
        println!(
            "Wrote {} of {all} pictures to {output} in {time:.1?}.",
            all - failed
        );
        if folder.skipped > 0 {
            println!("Sub-folders and other files left out: {}.", folder.skipped);
        }
        if failed > 0 {
            return Err(format!("{failed} of {all} pictures failed").into());
        }
        Ok(())
    }
}
