//! A device of a program, and the memory on it.

use std::ops::Range;
use std::rc::{Rc, Weak};
use std::time::Duration;

use async_hip::{
    Atomic, Buffer, Device, DeviceBuilder, DeviceSlice, Global, In, Kernel, Out, PinnedBuffer,
    Polling, Stream,
};
use fastrand::Rng;

use crate::model::{Model, Span};
use crate::support::{self, Fixture};

/// The most elements in a buffer: three staging chunks, the last one partly filled.
pub const LONGEST: usize = 600_000;
const PINNED_STOCK: usize = 3;

type Binary<Target> = Kernel<(In<[u32]>, Target)>;

pub struct Site {
    pub mix: Binary<Out<[u32]>>,
    pub add: Binary<Atomic<[u32]>>,
    pub stir: Kernel<(Out<[u32]>,)>,
    pub linger: Kernel<(u32,)>,
    pub table: Span,
    /// With their numbers in the model.
    pub streams: Vec<(usize, Stream)>,
    /// Allocated ahead, since nothing may be awaited while a gate is shut.
    pinned: Vec<PinnedBuffer<u32>>,
    reservations: Vec<Weak<usize>>,
    pub device: Fixture,
}

/// Bytes that count against the memory limit for as long as a clone of this lives.
pub type Reservation = Rc<usize>;

/// The device under test, and at random a simulated one and two that are each other's peers.
pub async fn devices(rng: &mut Rng) -> Vec<Fixture> {
    let mut devices = vec![support::device_with(settings(rng)).await];
    if rng.bool() {
        devices.push(support::simulated(settings(rng)).await);
    }
    if rng.u8(..3) == 0 {
        devices.push(support::named("cpu:1").await);
        devices.push(support::named("cpu:2").await);
    }
    devices
}

fn settings(rng: &mut Rng) -> DeviceBuilder {
    let pollings = [Polling::default(), Polling::LowCpu, Polling::LowLatency];
    Device::builder()
        .submit_from_callers(rng.u8(..3) != 0)
        .polling(rng.choice(pollings).unwrap())
        .memory_limit(rng.choice([256 << 10, 4 << 20, usize::MAX]).unwrap())
        .staging_limit(rng.choice([8 << 20, 64 << 20]).unwrap())
        .trim_after(Duration::from_millis(rng.choice([2, 9999, 9999]).unwrap()))
}

impl Site {
    /// The site, with no streams yet, and its module's variable.
    pub async fn new(device: Fixture, index: usize, model: &mut Model) -> (Self, Cell) {
        let plain = device.module(include_str!("../kernels/programs.hip")).await;
        let with_table = include_str!("../kernels/programs_table.hip");
        let with_table = device.module(with_table).await;
        let table = with_table.global("table").unwrap();
        let cell = Cell {
            site: index,
            span: model.allocate(table.len()),
            memory: Memory::Global(table),
        };
        // SAFETY: the kernels stay within their slices, and use them as these signatures say.
        let site = unsafe {
            Self {
                mix: plain.kernel("mix").unwrap(),
                add: plain.kernel("add").unwrap(),
                stir: with_table.kernel("stir").unwrap(),
                linger: plain.kernel("linger").unwrap(),
                table: cell.span.clone(),
                streams: Vec::new(),
                pinned: Vec::new(),
                reservations: Vec::new(),
                device,
            }
        };
        (site, cell)
    }

    pub async fn restock(&mut self) {
        while self.pinned.len() < PINNED_STOCK {
            self.pinned.push(self.device.pinned(LONGEST).await.unwrap());
        }
    }

    /// Pinned memory that holds `elements`, while the stock lasts.
    pub fn pinned(&mut self, elements: &[u32]) -> Option<PinnedBuffer<u32>> {
        let stock = self.pinned.last_mut()?;
        let Some(at) = stock.len().checked_sub(elements.len()) else {
            self.pinned.pop();
            return self.pinned(elements);
        };
        let mut part = stock.split_off(at).unwrap();
        part.copy_from_slice(elements);
        Some(part)
    }

    /// Books a new buffer, and says whether the memory limit could be reason to refuse it.
    pub fn reserve(&mut self, len: usize) -> (Reservation, bool) {
        let bytes = len * size_of::<u32>();
        let rounded_up = Rc::new(bytes + (bytes / 8).max(512));
        self.reservations.push(Rc::downgrade(&rounded_up));
        let live = self.reservations.iter().filter_map(Weak::upgrade);
        let reserved: usize = live.map(|bytes| *bytes).sum();
        let limit = self.device.memory_usage().device.limit;
        (rounded_up, reserved > limit)
    }

    pub fn assert_within_limits(&self) {
        let usage = self.device.memory_usage();
        for pool in [usage.device, usage.pinned, usage.staging] {
            assert!(pool.in_use + pool.cached <= pool.limit, "{usage:?}");
        }
    }

    /// Once its buffers are dropped and its work is done, all memory must come back.
    pub async fn close(mut self) {
        self.pinned.clear();
        self.streams.clear();
        self.device.synchronize().await.unwrap();
        support::eventually("all memory came back", || {
            let usage = self.device.memory_usage();
            usage.device.in_use + usage.pinned.in_use + usage.staging.in_use == 0
        })
        .await;
    }
}

/// Device memory that the program holds.
pub struct Cell {
    pub site: usize,
    pub span: Span,
    pub memory: Memory,
}

pub enum Memory {
    Buffer(Buffer<u32>, Reservation),
    Global(Global<u32>),
}

impl Cell {
    pub fn len(&self) -> usize {
        self.span.range.len()
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self.memory, Memory::Buffer(..))
    }

    pub fn slice(&mut self) -> &mut DeviceSlice<u32> {
        match &mut self.memory {
            Memory::Buffer(buffer, _) => buffer,
            Memory::Global(global) => global,
        }
    }

    /// Where `range` of this cell is in the model.
    pub fn part(&self, range: &Range<usize>) -> Span {
        let start = self.span.range.start;
        Span {
            allocation: self.span.allocation,
            range: start + range.start..start + range.end,
        }
    }

    pub fn split_off(&mut self, at: usize) -> Option<Self> {
        let (front, back) = (self.part(&(0..at)), self.part(&(at..self.len())));
        let Memory::Buffer(buffer, reservation) = &mut self.memory else {
            return None;
        };
        self.span = front;
        Some(Self {
            site: self.site,
            span: back,
            memory: Memory::Buffer(buffer.split_off(at).unwrap(), reservation.clone()),
        })
    }
}
