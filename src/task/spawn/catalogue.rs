//! The tasks that a module's code can spawn.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::Result;
use crate::kernel::{Function, Module, TaskEntry};
use crate::task::{Table, TaskCode, record};

pub(super) struct Catalogue {
    /// Sorted by tag.
    kinds: Vec<TaskKind>,
    gpu: Vec<Arc<TaskCode>>,
    /// The CPU tasks' probes.
    pub cpu: Vec<Arc<Function>>,
    /// The tables of an earlier launch. Faulting in new pages would cost more than filling them.
    spare: Mutex<Option<Vec<Table>>>,
}

pub(super) struct TaskKind {
    pub tag: u32,
    /// The length of its record.
    pub units: usize,
    pub probe: Arc<Function>,
    pub runner: Runner,
}

/// Where a task runs, with its index among the catalogue's GPU or CPU tasks.
#[derive(Clone, Copy)]
pub(super) enum Runner {
    Gpu(usize),
    Cpu(usize),
}

impl Catalogue {
    pub(super) fn of(module: &Module) -> Result<Self> {
        let probes = |part| module.task_entries().all(part);
        let kind = |probe: &Arc<Function>, runner| TaskKind {
            tag: record::tag_of(&probe.name),
            units: record::units_for(probe.argument_bytes),
            probe: probe.clone(),
            runner,
        };
        let on_gpu =
            (probes(TaskEntry::Probe).zip(0..)).map(|(p, index)| kind(p, Runner::Gpu(index)));
        let on_cpu =
            (probes(TaskEntry::CpuProbe).zip(0..)).map(|(p, index)| kind(p, Runner::Cpu(index)));
        let mut kinds = Vec::from_iter(on_gpu.chain(on_cpu));
        kinds.sort_by_key(|kind| kind.tag);
        if let Some([one, other]) = kinds.array_windows().find(|[a, b]| a.tag == b.tag) {
            return Err(one.probe.signature_error(format!(
                "a spawner cannot tell it from `{}`: rename one of them",
                other.probe.name
            )));
        }
        let code = |probe: &Arc<Function>| TaskCode::find(module, &probe.name).map(Arc::new);
        Ok(Self {
            kinds,
            gpu: probes(TaskEntry::Probe).map(code).collect::<Result<_>>()?,
            cpu: probes(TaskEntry::CpuProbe).cloned().collect(),
            spare: Mutex::default(),
        })
    }

    /// One table for each GPU task. They may still hold an earlier launch's records.
    pub(super) fn take_tables(&self) -> Vec<Table> {
        let fresh = || self.gpu.iter().cloned().map(Table::new).collect();
        self.spare.lock().take().unwrap_or_else(fresh)
    }

    pub(super) fn return_tables(&self, tables: Vec<Table>) {
        let _older = self.spare.lock().replace(tables);
    }

    pub(super) fn kind(&self, tag: u32) -> Option<&TaskKind> {
        let found = self.kinds.binary_search_by_key(&tag, |kind| kind.tag);
        found.ok().map(|index| &self.kinds[index])
    }
}
