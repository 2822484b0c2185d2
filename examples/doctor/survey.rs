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
        health: health(backend, &report),
        devices: devices.iter().map(|info| info.id.to_string()).collect(),
    };
    println!("\n{MARK}{}", serde_json::to_string(&facts)?);
    Ok(())
}

fn health(backend: Backend, report: &BackendReport) -> Health {
    let has_gpu = report.has_kernel_driver();
    let is_damaged = report
        .libraries()
        .iter()
        .any(|it| it.passed_over().is_some());
    match report.devices() {
        Ok([]) if has_gpu => Health::Doubtful(format!(
            "the kernel has a driver, but {}",
            why_no_device(backend, report)
        )),
        Ok([]) => Health::Absent(why_no_device(backend, report)),
        Ok(_) => Health::Ready,
        Err(error @ Error::DriverMissing { .. }) if has_gpu || is_damaged => {
            Health::Doubtful(error.to_string())
        }
        Err(error @ Error::DriverMissing { .. }) => Health::Absent(error.to_string()),
        Err(error @ Error::DriverUnsupported { .. }) if !has_gpu => {
            Health::Doubtful(error.to_string())
        }
        Err(error) => Health::Broken(error.to_string()),
    }
}

fn why_no_device(backend: Backend, report: &BackendReport) -> String {
    let libraries = report.libraries();
    let mut runtimes = libraries
        .iter()
        .filter(|it| it.name() == libraries[0].name());
    let text = if backend == Backend::Hip {
        "the runtime finds no device. If there is an AMD GPU, check that /dev/kfd exists (amdgpu \
         makes it; a container needs it and /dev/dri passed in), that you are in the render group, \
         that HIP_VISIBLE_DEVICES, ROCR_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES do not hide it, \
         and that this ROCm supports it"
    } else if runtimes.all(|it| it.passed_over().is_some_and(|why| why.contains("a stub"))) {
        "only the CUDA toolkit's stub was found, which runs nothing. Install NVIDIA's driver, or \
         list its folder in ASYNC_HIP_LIBRARY_PATH"
    } else {
        "the runtime finds no device. If there is an NVIDIA GPU, check that nvidia-smi lists it, \
         that you may open /dev/nvidiactl, and that CUDA_VISIBLE_DEVICES does not hide it"
    };
    text.to_owned()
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
