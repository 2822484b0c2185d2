//! The queue in device memory that spawners append to (`tasks/spawner.h`), and the pinned memory
//! that records pass through in both directions.

use std::ptr;

use crate::backend::{ALLOCATION_ALIGN, Bound, Direction, Pattern, RawCopy, RawStream};
use crate::device::{Device, Owner};
use crate::error::{Error, Result};
use crate::runtime::BlockingStream;
use crate::task::record::Unit;
use crate::task::table::PORTION;
use crate::task::{Order, Table};

const UNIT: usize = size_of::<Unit>();
/// In the queue's first unit, a `u32` after the `u64` that counts the units in use.
const CAPACITY_AT: usize = 8;
/// This much of the queue is downloaded with every wave, so a small wave needs no second copy.
const PREFIX: usize = 16 << 10;
const LEAST_PINNED: usize = 64 << 10;

/// The device uses its memory only during a call of one of its methods.
pub(super) struct SpawnQueue<'a> {
    device: &'a Device,
    stream: BlockingStream,
    parent: &'a str,
    /// In units.
    capacity: u32,
    memory: Owner,
    /// The queue is downloaded to its start. A wave's tables follow the first `PREFIX` bytes.
    pinned: Owner,
    pinned_bytes: usize,
    is_set_up: bool,
}

impl<'a> SpawnQueue<'a> {
    pub(super) fn new(
        device: &'a Device,
        stream: BlockingStream,
        parent: &'a str,
        bytes: usize,
    ) -> Result<Self> {
        let capacity = u32::try_from(bytes / UNIT).unwrap_or(u32::MAX);
        let bytes = PREFIX.max(UNIT + capacity as usize * UNIT);
        Ok(Self {
            memory: device.0.tasks.queues.allocate_blocking(bytes)?,
            pinned: device.0.tasks.records.allocate_blocking(LEAST_PINNED)?,
            pinned_bytes: LEAST_PINNED,
            is_set_up: false,
            device,
            stream,
            parent,
            capacity,
        })
    }

    /// What a `Spawner` holds.
    pub(super) fn address(&self) -> usize {
        self.memory.allocation().address()
    }

    /// Empties the queue, runs the wave that `launch` starts, and returns what it has spawned.
    pub(super) fn run(
        &mut self,
        may_stall: bool,
        launch: impl FnOnce(&Bound<'_>, RawStream) -> Result<()>,
    ) -> Result<&[Unit]> {
        self.stream.run(may_stall, self.parent, |driver, stream| {
            self.reset(driver, stream)?;
            launch(driver, stream)?;
            self.download_prefix(driver, stream)
        })?;
        self.spawned()
    }

    /// Only within `self.stream.run`.
    fn reset(&self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        // SAFETY: the stream is this driver's, and the memory is kept until `run` has waited.
        let fill = |offset, value, bytes: usize| unsafe {
            driver.fill(
                stream,
                self.address() + offset,
                Pattern::U32(value),
                bytes / 4,
            )
        };
        if self.is_set_up {
            return fill(0, 0, CAPACITY_AT);
        }
        // Zero the whole prefix, or memory checkers would report a copy of unwritten bytes.
        fill(0, 0, PREFIX)?;
        fill(CAPACITY_AT, self.capacity, 4)
    }

    /// Only within `self.stream.run`.
    fn download_prefix(&self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        // SAFETY: the stream is this driver's, and the memory is kept until `run` has waited.
        unsafe { driver.copy(stream, self.download(PREFIX)) }
    }

    /// The records that a wave has spawned, once the prefix is downloaded.
    fn spawned(&mut self) -> Result<&[Unit]> {
        self.is_set_up = true;
        let [low, high, ..] = self.downloaded(1)[0];
        let used = (high as usize) << 32 | low as usize;
        if used > self.capacity as usize {
            return Err(Error::SpawnQueueFull {
                parent: self.parent.to_owned(),
                needed: used.saturating_mul(UNIT),
                limit: self.capacity as usize * UNIT,
            });
        }
        let bytes = UNIT + used * UNIT;
        if bytes > PREFIX {
            self.reserve_pinned(bytes)?;
            // SAFETY: both sides are this queue's, and have that many bytes.
            unsafe { self.stream.copy(self.download(bytes)) }?;
        }
        Ok(&self.downloaded(1 + used)[1..])
    }

    /// Runs tables as a wave.
    ///
    /// # Safety
    ///
    /// Their records are this device's, and are safe to run side by side now.
    pub(super) unsafe fn run_tables<'t>(
        &mut self,
        tables: impl Iterator<Item = &'t Table> + Clone,
    ) -> Result<&[Unit]> {
        const ORDER: Order = Order::SideBySide;
        let room = |table: &Table| table.pinned_bytes(ORDER).next_multiple_of(ALLOCATION_ALIGN);
        self.reserve_pinned(PREFIX + tables.clone().map(room).sum::<usize>())?;
        let mut pinned = self.pinned.allocation().address() + PREFIX;
        if tables.clone().map(|t| t.launches(ORDER)).sum::<usize>() > PORTION {
            let (stream, parent) = (&self.stream, self.parent);
            stream.run(false, parent, |driver, raw| self.reset(driver, raw))?;
            for table in tables {
                // SAFETY: the caller's promise. Each table is done with the memory before the next.
                unsafe { table.run_in_portions(ORDER, pinned, stream, parent) }?;
            }
            stream.run(false, parent, |driver, raw| {
                self.download_prefix(driver, raw)
            })?;
            return self.spawned();
        }
        let may_stall = tables.clone().any(|table| table.code().may_stall());
        self.run(may_stall, |driver, stream| {
            for table in tables {
                // SAFETY: the caller's promise. Each table has pinned memory of its own.
                unsafe { table.launch(ORDER, pinned, driver, stream) }?;
                pinned += room(table);
            }
            Ok(())
        })
    }

    fn download(&self, bytes: usize) -> RawCopy {
        RawCopy {
            direction: Direction::DeviceToHost,
            from: self.address(),
            to: self.pinned.allocation().address(),
            bytes,
        }
    }

    fn downloaded(&self, units: usize) -> &[Unit] {
        assert!(units * UNIT <= self.pinned_bytes);
        let start = ptr::with_exposed_provenance(self.pinned.allocation().address());
        // SAFETY: pinned memory is aligned and initialised, and changes only through `&mut self`.
        unsafe { std::slice::from_raw_parts(start, units) }
    }

    /// The contents may be lost. Few sizes occur, so the pool soon has each of them.
    fn reserve_pinned(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.pinned_bytes {
            let bytes = bytes.next_power_of_two();
            self.pinned = self.device.0.tasks.records.allocate_blocking(bytes)?;
            self.pinned_bytes = bytes;
        }
        Ok(())
    }
}
