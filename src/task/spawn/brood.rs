//! The tasks that one wave has spawned, sorted by what runs them.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::kernel::{Function, Module, TaskEntry};
use crate::task::record::{self, HEADER_BYTES, TAG, THREADS, Unit};
use crate::task::{Table, TaskCode};

/// Everything that a module's code can spawn.
pub(super) struct Catalogue {
    /// Sorted by tag.
    kinds: Vec<Kind>,
    gpu: Vec<Arc<TaskCode>>,
    /// The CPU tasks' probes.
    pub cpu: Vec<Arc<Function>>,
    /// An earlier launch's tables. Making their pages anew would cost more than filling them.
    spare: Mutex<Option<Vec<Table>>>,
}

struct Kind {
    tag: u32,
    units: usize,
    probe: Arc<Function>,
    runner: Runner,
}

/// With an index into that list of the catalogue.
#[derive(Clone, Copy)]
enum Runner {
    Gpu(usize),
    Cpu(usize),
}

impl Catalogue {
    pub(super) fn of(module: &Module) -> Result<Self> {
        let probes = |part| module.task_entries().all(part);
        let kind = |probe: &Arc<Function>, runner| Kind {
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

    fn kind(&self, tag: u32) -> Option<&Kind> {
        let found = self.kinds.binary_search_by_key(&tag, |kind| kind.tag);
        found.ok().map(|index| &self.kinds[index])
    }
}

/// Spawned CPU tasks.
#[derive(Default)]
pub(super) struct Calls {
    /// Each one's index in the catalogue, and where its arguments are.
    pub list: Vec<(usize, Range<usize>)>,
    pub arguments: Vec<u8>,
}

pub(super) struct Brood<'a> {
    catalogue: &'a Catalogue,
    /// One for each of the catalogue's GPU tasks.
    tables: Vec<Table>,
}

impl<'a> Brood<'a> {
    pub(super) fn new(catalogue: &'a Catalogue) -> Self {
        let fresh = || catalogue.gpu.iter().cloned().map(Table::new).collect();
        let tables = catalogue.spare.lock().take().unwrap_or_else(fresh);
        Self { catalogue, tables }
    }

    /// The tables that are not empty.
    pub(super) fn tables(&self) -> impl Iterator<Item = &Table> + Clone {
        self.tables.iter().filter(|table| table.len() > 0)
    }

    /// Replaces the tables' contents with the GPU tasks of `records`, and returns the others.
    pub(super) fn sort(&mut self, mut records: &[Unit]) -> Result<Calls> {
        self.tables.iter_mut().for_each(Table::clear);
        let mut calls = Calls::default();
        let mut previous: Option<&Kind> = None;
        while let Some(head) = records.first() {
            let same = previous.filter(|kind| kind.tag == head[TAG]);
            previous = same.or_else(|| self.catalogue.kind(head[TAG]));
            let kind = previous.ok_or_else(damaged)?;
            let record = records.split_off(..kind.units).ok_or_else(damaged)?;
            let bytes: &[u8] = bytemuck::cast_slice(record);
            let arguments = &bytes[HEADER_BYTES..][..kind.probe.argument_bytes];
            match kind.runner {
                Runner::Gpu(index) => {
                    let table = &mut self.tables[index];
                    let threads = table.code().check_threads(head[THREADS] as usize)?;
                    table.push(threads, arguments);
                }
                Runner::Cpu(index) => {
                    let start = calls.arguments.len();
                    calls.arguments.extend_from_slice(arguments);
                    calls.list.push((index, start..calls.arguments.len()));
                }
            }
        }
        Ok(calls)
    }
}

impl Drop for Brood<'_> {
    fn drop(&mut self) {
        let tables = std::mem::take(&mut self.tables);
        let _older = self.catalogue.spare.lock().replace(tables);
    }
}

#[cold]
fn damaged() -> Error {
    Error::invalid_module("it spawned a task that it does not define, or wrote to its spawn queue")
}
