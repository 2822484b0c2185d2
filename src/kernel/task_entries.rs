//! Recognises the kernels that the macros of `async_hip/tasks.h` emit.

use std::sync::Arc;

use super::Function;
use super::names::Name;
use crate::backend::KernelSymbol;
use crate::error::{Error, Result};

/// What such a kernel is to its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskEntry {
    /// Has the task's parameters, and is never launched.
    Probe,
    /// The same for a CPU task.
    CpuProbe,
    /// Runs tasks side by side.
    Spread,
    /// Runs tasks one after the other.
    Chain,
    /// A chain that the compiler has found unfit for its task, and that is never launched.
    Withdrawn,
    /// Belongs to no task. Its name has the version of the module's task code.
    Marker,
}

/// That of `tasks/version.h`.
const MARKER: &str = "_Z21__async_hip_marker_v2v";

const PREFIXES: [(&str, TaskEntry); 6] = [
    ("__async_hip_task_", TaskEntry::Probe),
    ("__async_hip_cpu_", TaskEntry::CpuProbe),
    ("__async_hip_spread_", TaskEntry::Spread),
    ("__async_hip_chain_", TaskEntry::Chain),
    ("__async_hip_alone_", TaskEntry::Withdrawn),
    ("__async_hip_marker_", TaskEntry::Marker),
];

impl TaskEntry {
    pub(crate) fn is_marker(symbol: &str) -> bool {
        symbol == MARKER
    }

    /// Whether a module with these kernels has task code, which must be of this version.
    pub(super) fn are_among(kernels: &[KernelSymbol]) -> Result<bool> {
        let mut symbols = kernels.iter().map(|kernel| kernel.symbol.as_str());
        if symbols.clone().any(Self::is_marker) {
            return Ok(true);
        }
        if symbols.any(|symbol| Self::of(&Name::of(symbol).plain).is_some()) {
            return Err(Error::invalid_module(
                "it includes `async_hip/tasks.h` of another version of async-hip; precompile it \
                 again",
            ));
        }
        Ok(false)
    }

    /// What the kernel of this plain name is, and its task's name.
    pub(super) fn of(kernel: &str) -> Option<(Self, String)> {
        let (namespaces, own) = kernel.split_at(kernel.rfind("::").map_or(0, |at| at + 2));
        PREFIXES.into_iter().find_map(|(prefix, entry)| {
            Some((entry, format!("{namespaces}{}", own.strip_prefix(prefix)?)))
        })
    }
}

/// A module's kernels of each [`TaskEntry`], under their tasks' names.
#[derive(Default)]
pub(crate) struct TaskEntries([Vec<(Name, Arc<Function>)>; PREFIXES.len()]);

impl TaskEntries {
    pub(super) fn add(&mut self, entry: TaskEntry, function: Arc<Function>) {
        self.0[entry as usize].push((Name::of(&function.name), function));
    }

    /// The one that `task` names, or else the names that there are.
    pub(crate) fn find(&self, entry: TaskEntry, task: &str) -> Result<&Arc<Function>, Vec<String>> {
        super::names::find(&self.0[entry as usize], task)
    }

    pub(crate) fn all(&self, entry: TaskEntry) -> impl Iterator<Item = &Arc<Function>> {
        self.0[entry as usize].iter().map(|(_, function)| function)
    }

    pub(crate) fn names(&self, entry: TaskEntry) -> Vec<String> {
        super::names::unambiguous(&self.0[entry as usize])
    }
}
