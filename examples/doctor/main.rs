//! Says what is installed, runs a short self-test, and writes a text for a bug report.
//!
//! This process never loads a vendor's library. All that could crash or hang runs in a child.

mod checks;
mod child;
mod exit;
mod graph;
mod kernels;
mod part;
mod report;
mod survey;
mod system;

use std::error::Error;
use std::io::{self, ErrorKind};
use std::process::ExitCode;
use std::time::Duration;

use async_hip::{Backend, DeviceId};
use clap::{Parser, Subcommand, ValueEnum};
use futures::executor::block_on;

use crate::child::Children;
use crate::exit::Threads;
use crate::part::Part;
use crate::report::Report;
use crate::survey::Survey;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Shows the GPU libraries and devices that are found, and tests them.
#[derive(Parser)]
#[command(name = "doctor", disable_help_subcommand = true)]
struct Options {
    /// The device to test, such as hip:1. By default each vendor's first GPU, or else the CPU.
    #[arg(long)]
    device: Option<DeviceId>,
    /// How many seconds each child process may take.
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    #[command(subcommand)]
    job: Option<Job>,
}

/// What a child process does.
#[derive(Subcommand)]
enum Job {
    #[command(hide = true)]
    Survey { backend: Backend },
    #[command(hide = true)]
    Check {
        part: Part,
        device: DeviceId,
        other: Option<DeviceId>,
    },
    #[command(hide = true)]
    Exit {
        device: DeviceId,
        #[command(flatten)]
        threads: Threads,
    },
}

fn main() -> ExitCode {
    let options = Options::parse();
    let ended = match options.job {
        None => examine(&options),
        Some(Job::Survey { backend }) => {
            block_on(survey::print(backend)).map(|()| ExitCode::SUCCESS)
        }
        Some(Job::Check {
            part,
            device,
            other,
        }) => block_on(part.check(device, other)).map(|()| child::finish(0)),
        Some(Job::Exit { device, threads }) => exit::act_out(device, threads),
    };
    ended.unwrap_or_else(|error| {
        // Whoever closed the pipe has read enough.
        if error.downcast_ref().map(io::Error::kind) != Some(ErrorKind::BrokenPipe) {
            eprintln!("error: {error}");
        }
        ExitCode::FAILURE
    })
}

fn examine(options: &Options) -> Outcome<ExitCode> {
    let enabled = Backend::enabled()?;
    // As in `Device::open`, a device that is named counts for more than the variable.
    let backends = options
        .device
        .map_or(enabled, |device| vec![device.backend()]);
    let children = Children::new(Duration::from_secs(options.timeout.into()))?;

    let mut report = Report::begin()?;
    let mut surveys: Vec<Survey> = Vec::new();
    for backend in backends {
        let survey = Survey::take(&children, backend);
        report.add_survey(&survey)?;
        surveys.push(survey);
    }

    let is_listed = |device| {
        surveys
            .iter()
            .flat_map(Survey::devices)
            .any(|it| it == device)
    };
    let tested = match options.device {
        None => first_devices(&surveys),
        Some(named) if !named.backend().is_gpu() || is_listed(named) => vec![named],
        Some(named) => {
            report.add_missing_device(named)?;
            Vec::new()
        }
    };
    for &device in &tested {
        report.begin_self_test(device)?;
        let other = another_device(&surveys, device);
        for &part in Part::value_variants() {
            report.add_verdict(part, &part.run(&children, device, other))?;
        }
    }
    Ok(report.finish(&surveys, &tested)?)
}

/// Each vendor's first GPU, or else the CPU if that is allowed.
fn first_devices(surveys: &[Survey]) -> Vec<DeviceId> {
    let firsts = surveys.iter().filter_map(|survey| survey.devices().next());
    let (gpus, cpus): (Vec<DeviceId>, _) = firsts.partition(|id| id.backend().is_gpu());
    if gpus.is_empty() { cpus } else { gpus }
}

fn another_device(surveys: &[Survey], device: DeviceId) -> Option<DeviceId> {
    if !device.backend().is_gpu() {
        // There are any number of those, though only one is listed.
        return Some(DeviceId::new(device.backend(), device.index() ^ 1));
    }
    let mut all = surveys.iter().flat_map(Survey::devices);
    all.find(|other| other.backend() == device.backend() && *other != device)
}
