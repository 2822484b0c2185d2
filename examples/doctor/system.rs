//! What a bug report should say about the machine.

use std::env;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::process::Command;

/// Those that steer this library, the loader and the runtimes. It is a list of whole names, since
/// a variable that only starts like one may hold a secret.
const VARIABLES: &[&str] = &[
    "ASYNC_HIP_BACKEND",
    "ASYNC_HIP_LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "CXX",
    "ROCM_PATH",
    "HIP_PATH",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HIP_LAUNCH_BLOCKING",
    "AMD_SERIALIZE_KERNEL",
    "AMD_SERIALIZE_COPY",
    "AMD_DIRECT_DISPATCH",
    "AMD_LOG_LEVEL",
    "GPU_MAX_HW_QUEUES",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_ENABLE_SDMA",
    "HSA_XNACK",
    "HIP_DEVICE_LIB_PATH",
    "HIPRTC_COMPILE_OPTIONS_APPEND",
    "HIPRTC_LINK_OPTIONS_APPEND",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_DEVICE_MAX_CONNECTIONS",
];

const DEVICE_FILES: [&str; 3] = ["/dev/kfd", "/dev/nvidiactl", "/dev/dxg"];

pub fn describe() -> Vec<String> {
    let profile = if cfg!(debug_assertions) {
        "debug"
    } else {
        "release"
    };
    let kernel = read("/proc/sys/kernel/osrelease").unwrap_or_default();
    let distribution = distribution().unwrap_or_else(|| "an unknown distribution".to_owned());
    let mut lines = vec![
        format!("async-hip {} ({profile})", env!("CARGO_PKG_VERSION")),
        format!("{distribution}, Linux {kernel}, {}", env::consts::ARCH),
    ];
    for module in ["amdgpu", "nvidia"] {
        let version = read(&format!("/sys/module/{module}/version"));
        lines.extend(version.map(|version| format!("kernel module {module} {version}")));
    }
    for path in DEVICE_FILES {
        match File::options().read(true).write(true).open(path) {
            Ok(_) => lines.push(format!("{path} can be opened")),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => lines.push(format!("{path} cannot be opened: {error}")),
        }
    }
    let setting = |name: &&str| Some(format!("{name}={}", env::var_os(name)?.display()));
    lines.extend(VARIABLES.iter().filter_map(setting));
    lines
}

/// The first of the commands that the CPU backend tries, and its version.
pub fn cpu_compiler() -> String {
    let chosen = env::var("CXX")
        .ok()
        .filter(|command| !command.trim().is_empty());
    let commands: Vec<&str> = chosen
        .as_deref()
        .map_or(vec!["c++", "g++", "clang++"], |it| vec![it]);
    let version = |command: &&str| {
        let is_path = fs::exists(command).is_ok_and(|exists| exists);
        let mut words = command
            .trim()
            .split(|c: char| !is_path && c.is_whitespace());
        let mut run = Command::new(words.next()?);
        let output = run
            .args(words.filter(|it| !it.is_empty()))
            .arg("--version")
            .output()
            .ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        Some(text.lines().next().unwrap_or(command).to_owned())
    };
    let found = commands.iter().find_map(version);
    found.unwrap_or_else(|| format!("none was found (tried {})", commands.join(", ")))
}

fn distribution() -> Option<String> {
    let release = read("/etc/os-release")?;
    let name = release
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="))?;
    Some(name.trim_matches('"').to_owned())
}

fn read(path: &str) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}
