//! The tasks that one wave has spawned, sorted by what runs them.

use std::ops::Range;

use super::catalogue::{Catalogue, Runner, TaskKind};
use crate::error::{Error, Result};
use crate::task::Table;
use crate::task::record::{HEADER_BYTES, TAG, THREADS, Unit};

/// Spawned CPU tasks.
#[derive(Default)]
pub(super) struct CpuCalls {
    /// Each task's index in the catalogue, and the range of `arguments` that belongs to it.
    pub list: Vec<(usize, Range<usize>)>,
    pub arguments: Vec<u8>,
}

pub(super) struct NextWave<'a> {
    catalogue: &'a Catalogue,
    /// One for each of the catalogue's GPU tasks.
    tables: Vec<Table>,
}

impl<'a> NextWave<'a> {
    pub(super) fn new(catalogue: &'a Catalogue) -> Self {
        let tables = catalogue.take_tables();
        Self { catalogue, tables }
    }

    /// The tables that are not empty.
    pub(super) fn tables(&self) -> impl Iterator<Item = &Table> + Clone {
        self.tables.iter().filter(|table| table.len() > 0)
    }

    /// Replaces the tables' contents with the GPU tasks of `records`, and returns the CPU tasks.
    pub(super) fn sort(&mut self, mut records: &[Unit]) -> Result<CpuCalls> {
        self.tables.iter_mut().for_each(Table::clear);
        let mut calls = CpuCalls::default();
        let mut previous: Option<&TaskKind> = None;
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

impl Drop for NextWave<'_> {
    fn drop(&mut self) {
        self.catalogue
            .return_tables(std::mem::take(&mut self.tables));
    }
}

#[cold]
fn damaged() -> Error {
    Error::invalid_module("it spawned a task that it does not define, or wrote to its spawn queue")
}
