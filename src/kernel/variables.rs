//! Works out which of a module's variables each kernel reads or writes.

use std::collections::{BTreeSet, HashMap};

use super::TaskEntry;
use super::function::Accesses;
use super::names::Name;
use crate::backend::{GlobalSymbol, KernelSymbol};
use crate::compile::Usage;
use crate::memory::Region;
use crate::runtime::Mode;

/// Positions among a module's variables.
type Reach = BTreeSet<usize>;

pub(super) struct Variables {
    /// The region of each variable. Absent for those that nobody can change.
    places: Vec<Option<(Region, Mode)>>,
    /// For each kernel, in the module's order.
    reaches: Vec<Reach>,
    /// That of all tasks together.
    of_tasks: Reach,
}

impl Variables {
    /// `memory` is the module's, in which offsets are addresses.
    pub(super) fn new(
        memory: &Region,
        usage: &Usage,
        kernels: &[KernelSymbol],
        globals: &[GlobalSymbol],
    ) -> Self {
        let globals: HashMap<_, _> = globals.iter().map(|g| (&g.symbol, g)).collect();
        let places = usage
            .variables
            .iter()
            .enumerate()
            .map(|(position, variable)| {
                let mode = if variable.is_writable {
                    Mode::Modify
                } else {
                    Mode::Read
                };
                let range = match globals.get(&variable.symbol) {
                    Some(global) => global.address..global.address + global.bytes,
                    // The host cannot look this variable up, so one byte at an unused address
                    // stands for it.
                    None if variable.is_writable => position..position + 1,
                    None => return None,
                };
                (!range.is_empty()).then(|| (memory.part(range), mode))
            });
        let reach_of = |kernel: &KernelSymbol| match usage.kernels.get(&kernel.symbol) {
            Some(reached) => Reach::from_iter(reached.iter().copied()),
            None => Reach::from_iter(0..usage.variables.len()),
        };
        let mut reaches = Vec::from_iter(kernels.iter().map(reach_of));
        let of_tasks = if usage.variables.is_empty() {
            Reach::new()
        } else {
            follow_stored_addresses(usage, &mut reaches);
            join_tasks(kernels, &mut reaches)
        };
        Self {
            places: places.collect(),
            reaches,
            of_tasks,
        }
    }

    pub(super) fn of_kernel(&self, position: usize) -> Accesses {
        self.accesses(&self.reaches[position])
    }

    pub(super) fn of_tasks(&self) -> Accesses {
        self.accesses(&self.of_tasks)
    }

    /// Padding is left out, since writing each variable must clear all the poison.
    fn accesses(&self, reach: &Reach) -> Accesses {
        let places = reach.iter().filter_map(|&at| self.places[at].clone());
        let mut places = Vec::from_iter(places);
        places.sort_unstable_by_key(|(region, _)| region.address());
        places.dedup_by(|(next, its_mode), (last, mode)| its_mode == mode && last.absorb(next));
        places.into()
    }
}

/// A kernel may store the address of anything that it reaches in a variable, and the next kernel
/// may follow it. So kernels that share a variable that can hold an address share everything that
/// they reach.
fn follow_stored_addresses(usage: &Usage, reaches: &mut [Reach]) {
    for (position, variable) in usage.variables.iter().enumerate() {
        if variable.is_writable && variable.may_hold_address {
            let sharers = reaches.iter().filter(|reach| reach.contains(&position));
            let all = Reach::from_iter(sharers.flatten().copied());
            let sharers = reaches.iter_mut().filter(|reach| reach.contains(&position));
            sharers.for_each(|reach| reach.clone_from(&all));
        }
    }
}

/// A task consists of several kernels, and its probe kernel is empty. So each of them counts as
/// reaching what any of them reaches. Returns what all tasks reach.
fn join_tasks(kernels: &[KernelSymbol], reaches: &mut [Reach]) -> Reach {
    let task_of = |kernel: &KernelSymbol| Some(TaskEntry::of(&Name::of(&kernel.symbol).plain)?.1);
    let tasks = Vec::from_iter(kernels.iter().map(task_of));
    let mut by_task: HashMap<&String, Reach> = HashMap::new();
    for (task, reach) in tasks.iter().zip(&*reaches) {
        if let Some(task) = task {
            by_task.entry(task).or_default().extend(reach);
        }
    }
    for (task, reach) in tasks.iter().zip(reaches) {
        if let Some(task) = task {
            reach.clone_from(&by_task[task]);
        }
    }
    by_task.into_values().flatten().collect()
}
