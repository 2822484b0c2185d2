//! What the machine looks like as a device.

use std::fs;
use std::sync::LazyLock;

use crate::backend::{Backend, DeviceId, DeviceInfo, Limits};
use crate::compile::cpu::abi::MAX_SHARED_BYTES;
use crate::sys;

/// A GPU's limits, so that a launch that works here works there.
pub(super) const LIMITS: Limits = Limits {
    max_threads_per_block: 1024,
    max_block: [1024, 1024, 64],
    max_grid: [i32::MAX as u32, 65_535, 65_535],
    max_threads_per_dimension: i32::MAX as u64 * 1024,
    max_shared_bytes_per_block: MAX_SHARED_BYTES,
};

pub(crate) fn describe(index: usize) -> DeviceInfo {
    static NAME: LazyLock<String> =
        LazyLock::new(|| field("/proc/cpuinfo", "model name").unwrap_or_else(|| "CPU".to_owned()));
    DeviceInfo {
        id: DeviceId::new(Backend::Cpu, index),
        name: NAME.clone(),
        architecture: std::env::consts::ARCH.to_owned(),
        pci_bus: None,
        compute_units: u32::try_from(sys::cores()).unwrap_or(u32::MAX),
        warp_size: 32,
        total_memory: sys::host_memory().min(container_limit().unwrap_or(usize::MAX)),
        limits: LIMITS,
    }
}

/// The bytes that can be had without swapping or being killed, if the system says.
pub(super) fn available_memory() -> Option<usize> {
    let in_system = field("/proc/meminfo", "MemAvailable")
        .and_then(|value| value.strip_suffix(" kB")?.parse::<usize>().ok())
        .map(|kibibytes| kibibytes.saturating_mul(1024));
    // Cached files count towards a container's limit too, but the kernel evicts them.
    let in_container = container_limit().and_then(|limit| {
        let used = field("/sys/fs/cgroup/memory.stat", "anon ")?;
        Some(limit.saturating_sub(used.parse().ok()?))
    });
    in_system.into_iter().chain(in_container).min()
}

fn container_limit() -> Option<usize> {
    let text = fs::read_to_string("/sys/fs/cgroup/memory.max").ok()?;
    text.trim().parse().ok()
}

/// The rest of the first line that starts with `key`.
fn field(path: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(rest.trim_matches([':', ' ', '\t']).to_owned())
}
