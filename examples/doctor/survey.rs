//! Finds out, in a child process, what a backend has.

use async_hip::{Backend, BackendReport, DeviceId, DeviceInfo, Error, LibraryReport};
use serde::{Deserialize, Serialize};

use crate::child::Children;
use crate::{Outcome, system};

/// Tells the answer from whatever else a runtime prints.
const MARK: &str = "doctor: ";

pub struct Survey {
    pub backend: Backend,
    pub facts: Facts,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Facts {
    /// Libraries and devices.
    pub lines: Vec<String>,
    pub quirks: Vec<String>,
    pub health: Health,
    devices: Vec<String>,
}

#[derive(Default, Deserialize, Serialize)]
pub enum Health {
    #[default]
    Ready,
    /// Nothing suggests that the machine has such a GPU.
    Absent(String),
    /// `Device::best` passes it over, though there are signs of a GPU or of its runtime.
    Doubtful(String),
    Broken(String),
}

impl Survey {
    /// In the parent.
    pub fn take(children: &Children, backend: Backend) -> Self {
        let ended = children.run(&["survey".to_owned(), backend.to_string()], 0);
        let mut answers = ended
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix(MARK));
        let facts: Option<Facts> = answers.find_map(|json| serde_json::from_str(json).ok());
        let failure = match (ended.failure, &facts) {
            (Some(failure), Some(_)) => Some(format!("a process loaded it, but then {failure}")),
            (Some(failure), None) => Some(format!("a process tried to load it, and {failure}")),
            (None, None) => Some("a process that loaded it ended with no answer".to_owned()),
            (None, Some(_)) => None,
        };
        let mut facts = facts.unwrap_or_default();
        facts.health = failure.map_or(facts.health, Health::Broken);
        Self { backend, facts }
    }

    pub fn devices(&self) -> impl Iterator<Item = DeviceId> {
        self.facts.devices.iter().filter_map(|id| id.parse().ok())
    }
}

/// In the child.
pub async fn print(backend: Backend) -> Outcome {
    let report = backend.inspect().await?;
    let devices = report.devices().unwrap_or_default();
    let mut lines: Vec<String> = report.libraries().iter().map(describe_library).collect();
    if !backend.is_gpu() {
        lines.push(format!("compiler: {}", system::cpu_compiler()));
    }
    // A machine without the GPU has no need of its compiler.
    if let Some(error) = report.compiler_error().filter(|_| !devices.is_empty()) {
        lines.push(format!("no compiler: {error}"));
    }
    lines.extend(devices.iter().map(describe_device));
    let quirks = report.quirks().iter().map(|quirk| {
        let (behaviour, remedy, source) = (quirk.behaviour(), quirk.remedy(), quirk.source());
        format!("quirk: {behaviour}\nremedy: {remedy}\nsource: {source}")
    });
    let facts = Facts {
        lines,
        quirks: quirks.collect(),
        health: health(&report),
        devices: devices.iter().map(|info| info.id.to_string()).collect(),
    };
    println!("\n{MARK}{}", serde_json::to_string(&facts)?);
    Ok(())
}

fn health(report: &BackendReport) -> Health {
    let has_gpu = report.has_kernel_driver();
    let is_damaged = report
        .libraries()
        .iter()
        .any(|it| it.passed_over().is_some());
    match report.devices() {
        Ok([]) if has_gpu => Health::Doubtful(
            "the kernel has a driver, but the runtime finds no device: check that it supports \
             this GPU, that you may open the device files, and the variables that hide devices"
                .to_owned(),
        ),
        Ok([]) => Health::Absent("the runtime finds no device".to_owned()),
        Ok(_) => Health::Ready,
        Err(error @ Error::DriverMissing { .. }) if has_gpu || is_damaged => {
            Health::Doubtful(error.to_string())
        }
        Err(Error::DriverMissing {
            library, advice, ..
        }) => Health::Absent(format!("{library} is not installed; to use it, {advice}")),
        Err(error @ Error::DriverUnsupported { .. }) if !has_gpu => {
            Health::Doubtful(error.to_string())
        }
        Err(error) => Health::Broken(error.to_string()),
    }
}

fn describe_library(library: &LibraryReport) -> String {
    let (name, path, origin) = (library.name(), library.path().display(), library.origin());
    let version = library.version().unwrap_or("of unknown version");
    match library.passed_over() {
        None => format!("using {name} {version}: {path} ({origin})"),
        Some(reason) => format!("passed over {name}: {path} ({origin})\n{reason}"),
    }
}

fn describe_device(info: &DeviceInfo) -> String {
    let (units, lanes, mebibytes) = (info.compute_units, info.warp_size, info.total_memory >> 20);
    format!("device {info}: {units} compute units, warps of {lanes}, {mebibytes} MiB")
}
