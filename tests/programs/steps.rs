//! The random things that a program does.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_hip::{DeviceSlice, Op, Result, Shape, Stream};
use fastrand::Rng;

use crate::handle::Yield;
use crate::model::{Effect, MOST_STREAMS, Series, Span};
use crate::program::{Allocation, Pending, Program};
use crate::site::{Cell, LONGEST, Site};

/// Longer copies are staged in chunks.
const SMALL_COPY: usize = (64 << 10) / size_of::<u32>();
const CHUNK: usize = (1 << 20) / size_of::<u32>();
/// With few buffers, most calls conflict with a recent one.
const BUFFERS_PER_SITE: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Binary {
    Copy,
    Mix,
    Add,
}

impl Program<'_> {
    pub async fn step(&mut self) {
        // The device under test gets at least half of the work.
        let among = if self.rng.bool() { 1 } else { self.sites.len() };
        let site = self.rng.usize(..among);
        let cell = self.any_cell(|cell| cell.site == site).unwrap();
        let range = any_range(&mut self.rng, self.cells[cell].len());
        match self.rng.u8(..100) {
            0..13 => self.binary(Binary::Mix, cell, range),
            13..23 => self.binary(Binary::Add, cell, range),
            23..35 => self.binary(Binary::Copy, cell, range),
            35..40 => (0..self.rng.u8(1..4)).for_each(|_| self.stir(site)),
            40..47 => self.fill(cell, range),
            47..56 => self.upload(cell, range),
            56..72 => self.download(cell, range),
            72..76 => self.copy_borrowed(site).await,
            76..81 => self.allocate(site),
            81..83 => self.drop_buffer(site),
            83 => {
                let back = self.cells[cell].split_off(range.start);
                self.cells.extend(back);
            }
            84..86 => self.replace_stream(site),
            86..88 => self.wait_for_a_call(site),
            88..97 => self.delay(site).await,
            97 if self.rng.u8(..8) == 0 => self.burst(cell),
            _ => self.settle().await,
        }
        if self.rng.u8(..100) < self.abort_rate {
            self.abort_a_call();
        }
        if self.rng.u8(..4) == 0 {
            self.drop_a_future();
        }
    }

    fn any_cell(&mut self, suits: impl Fn(&Cell) -> bool) -> Option<usize> {
        let suitable = (0..self.cells.len()).filter(|&cell| suits(&self.cells[cell]));
        self.rng.choice(Vec::from_iter(suitable))
    }

    /// A stream of the cell's device, and the range's place in the model.
    fn aim(&mut self, cell: usize, range: &Range<usize>) -> (usize, Stream, Span) {
        let (number, stream) = self.any_stream(self.cells[cell].site);
        (number, stream, self.cells[cell].part(range))
    }

    fn binary(&mut self, kind: Binary, target: usize, range: Range<usize>) {
        let site = self.cells[target].site;
        let source = self.any_cell(|cell| cell.site == site || kind == Binary::Copy);
        let source = source.unwrap();
        // Within one cell, the source lies on the roomier side of the target.
        let room = match (source == target, self.cells[source].len()) {
            (false, len) => 0..len,
            (true, len) if range.start > len - range.end => 0..range.start,
            (true, len) => range.end..len,
        };
        let len = range.len().min(room.len());
        let start = self.rng.usize(room.start..=room.end - len);
        let from = start..start + len;
        let into = match kind {
            Binary::Copy => range.start..range.start + len,
            Binary::Mix | Binary::Add => range,
        };

        let either = self.rng.choice([site, self.cells[source].site]).unwrap();
        let (number, stream) = self.any_stream(either);
        let shape = Shape::new(self.rng.u32(1..4), 32);
        let Site { mix, add, .. } = &self.sites[site];
        let call = |from: &DeviceSlice<u32>, into: &mut DeviceSlice<u32>| match kind {
            Binary::Copy => stream.copy(into, from),
            Binary::Mix => stream.launch(mix, shape, (from, into)),
            Binary::Add => stream.launch(add, shape, (from, into)),
        };
        let op = with_both(&mut self.cells, (source, &from), (target, &into), call).unwrap();

        let from = self.cells[source].part(&from);
        let into = self.cells[target].part(&into);
        let effect = match kind {
            Binary::Copy => Effect::Copy { from, into },
            Binary::Mix => Effect::Mix { from, into },
            Binary::Add => Effect::Add { from, into },
        };
        self.note_or_forget(number, effect, op);
    }

    /// More calls than the streams' windows take.
    fn burst(&mut self, cell: usize) {
        let (site, len) = (self.cells[cell].site, self.cells[cell].len().min(200));
        // Any poison would spread to nearly all of them.
        for other in 0..self.cells.len() {
            if self.cells[other].site == site {
                self.upload(other, 0..self.cells[other].len());
            }
        }
        for _ in 0..1000 {
            let kind = self.rng.choice([Binary::Mix, Binary::Add]).unwrap();
            let range = any_range(&mut self.rng, len);
            self.binary(kind, cell, range);
        }
    }

    fn stir(&mut self, site: usize) {
        let Some(cell) = self.any_cell(|cell| cell.site == site && cell.is_buffer()) else {
            return;
        };
        let range = any_range(&mut self.rng, self.cells[cell].len());
        let (number, stream, data) = self.aim(cell, &range);
        let site = &self.sites[site];
        let mut view = self.cells[cell].slice().slice_mut(range).unwrap();
        let op = stream.launch(&site.stir, Shape::new(1, 64), (&mut view,));
        let table = site.table.clone();
        self.note_or_forget(number, Effect::Stir { table, data }, op);
    }

    fn fill(&mut self, cell: usize, range: Range<usize>) {
        let (number, stream, span) = self.aim(cell, &range);
        // Values that repeat after one, two and four bytes take different driver calls.
        let (bits, step) = (self.rng.u32(..), 0);
        let values = [(bits >> 24) * 0x0101_0101, (bits >> 16) * 0x0001_0001, bits];
        let first = self.rng.choice(values).unwrap();
        let mut view = self.cells[cell].slice().slice_mut(range).unwrap();
        let op = stream.fill(&mut view, first);
        self.note_or_forget(number, Effect::Write(span, Series { first, step }), op);
    }

    fn upload(&mut self, cell: usize, range: Range<usize>) {
        let (number, stream, span) = self.aim(cell, &range);
        let series = any_series(&mut self.rng);
        let host = series.take(range.len());
        let site = &mut self.sites[self.cells[cell].site];
        let pinned = self.rng.bool().then(|| site.pinned(&host)).flatten();
        let view = &mut self.cells[cell].slice().slice_mut(range).unwrap();
        let future = match (pinned, self.rng.bool()) {
            (Some(pinned), false) => Pending::held(stream.upload_into(view, pinned)),
            (Some(pinned), true) => Pending::held(stream.upload_into(view, Arc::new(pinned))),
            (None, false) => Pending::held(stream.upload_into(view, host)),
            (None, true) => Pending::held(stream.upload_into(view, Arc::<[u32]>::from(host))),
        };
        self.note(number, Effect::Write(span, series), future);
    }

    pub fn download(&mut self, cell: usize, range: Range<usize>) {
        let (number, stream, span) = self.aim(cell, &range);
        let host = vec![u32::MAX; range.len()];
        let site = &mut self.sites[self.cells[cell].site];
        let pinned = self.rng.bool().then(|| site.pinned(&host)).flatten();
        let view = &self.cells[cell].slice().slice(range).unwrap();
        let future = match (pinned, self.rng.bool()) {
            (Some(pinned), _) => Pending::held(stream.download_into(view, pinned)),
            (None, false) => Pending::held(stream.download_into(view, host.into_boxed_slice())),
            (None, true) => Pending::held(stream.download(view)),
        };
        self.note(number, Effect::Read(span), future);
    }

    /// Takes the longest cell, since only long copies have a way of their own.
    async fn copy_borrowed(&mut self, site: usize) {
        self.open_gate().await;
        let cells = (0..self.cells.len()).filter(|&cell| self.cells[cell].site == site);
        let cell = cells.max_by_key(|&cell| self.cells[cell].len()).unwrap();
        let range = any_range(&mut self.rng, self.cells[cell].len());
        if self.rng.bool() {
            self.upload_borrowed(cell, range).await;
        } else {
            self.download_borrowed(cell, range).await;
        }
    }

    async fn upload_borrowed(&mut self, cell: usize, range: Range<usize>) {
        let (number, stream, span) = self.aim(cell, &range);
        let (series, polls) = (any_series(&mut self.rng), self.any_patience());
        let host = series.take(range.len());
        let write = Effect::Write(span.clone(), series);
        let mut view = self.cells[cell].slice().slice_mut(range).unwrap();
        let outcome = poll_at_most(polls, stream.upload_borrowed(&mut view, &host)).await;
        if outcome.is_some() || host.len() <= SMALL_COPY {
            let outcome = outcome.map(|outcome| outcome.map(|()| Yield::Nothing));
            self.note(
                number,
                write,
                outcome.map_or(Pending::Gone, Pending::resolved),
            );
            return;
        }
        // Dropped, it has written some whole chunks, and poisoned the rest if it had its turn.
        let mut written = 0;
        for chunk in host.chunks(CHUNK) {
            let part = view.slice(written..written + chunk.len()).unwrap();
            if !stream
                .download(&part)
                .await
                .is_ok_and(|found| found == chunk)
            {
                break;
            }
            written += chunk.len();
        }
        let found = stream.download(&view).await;
        if found.is_err() {
            self.note(number, write, Pending::Gone).is_aborted = true;
        }
        let mut prefix = span.clone();
        prefix.range.end = prefix.range.start + written;
        self.note(number, Effect::Write(prefix, series), Pending::Gone);
        let found = Pending::resolved(found.map(Yield::Elements));
        self.note(number, Effect::Read(span), found);
    }

    async fn download_borrowed(&mut self, cell: usize, range: Range<usize>) {
        let (number, stream, span) = self.aim(cell, &range);
        let (mut host, polls) = (vec![u32::MAX; range.len()], self.any_patience());
        let view = self.cells[cell].slice().slice(range).unwrap();
        let outcome = poll_at_most(polls, stream.download_borrowed(&view, &mut host)).await;
        let outcome = outcome.map(|outcome| outcome.map(|()| Yield::Elements(host)));
        let future = outcome.map_or(Pending::Gone, Pending::resolved);
        self.note(number, Effect::Read(span), future);
    }

    fn any_patience(&mut self) -> Option<usize> {
        self.rng.bool().then(|| self.rng.usize(1..6))
    }

    pub fn allocate(&mut self, site: usize) {
        let buffers = |cell: &&Cell| cell.site == site && cell.is_buffer();
        if self.cells.iter().filter(buffers).count() >= BUFFERS_PER_SITE {
            self.drop_buffer(site);
        }
        let len = match self.rng.u8(..16) {
            0 => self.rng.usize(CHUNK..=LONGEST),
            1..5 => self.rng.usize(SMALL_COPY..3 * SMALL_COPY),
            5 => (self
                .rng
                .choice([0, 1, SMALL_COPY, SMALL_COPY + 1, CHUNK + 1]))
            .unwrap(),
            _ => self.rng.usize(1..500),
        };
        let (number, stream) = self.any_stream(site);
        let (reservation, may_be_refused) = self.sites[site].reserve(len);
        let (series, op) = if self.rng.bool() {
            (Series { first: 0, step: 0 }, stream.zeros(len))
        } else {
            let series = any_series(&mut self.rng);
            (series, stream.upload(series.take(len)))
        };
        let write = Effect::Write(self.model.allocate(len), series);
        self.note(number, write, Pending::held(op)).allocation = Some(Allocation {
            site,
            reservation,
            may_be_refused,
        });
    }

    /// Its last download shows whether its memory is reused too early.
    fn drop_buffer(&mut self, site: usize) {
        if let Some(cell) = self.any_cell(|cell| cell.site == site && cell.is_buffer()) {
            self.download(cell, 0..self.cells[cell].len());
            self.cells.swap_remove(cell);
        }
    }

    fn replace_stream(&mut self, site: usize) {
        if self.streams_made < MOST_STREAMS {
            self.sites[site].streams.remove(0);
            self.add_stream(site);
        }
    }

    fn wait_for_a_call(&mut self, site: usize) {
        if let Some(earlier) = self.recent_call()
            && self.calls[earlier].allocation.is_none()
            && let Pending::Held(handle) = &self.calls[earlier].future
        {
            let event = handle.event();
            let (number, stream) = self.any_stream(site);
            let future = Pending::held(stream.wait_for(&event));
            self.note(number, Effect::Nothing, future).waits_for = Some(earlier);
        }
    }

    async fn delay(&mut self, site: usize) {
        let (number, stream) = self.any_stream(site);
        match self.rng.u8(..8) {
            0..4 if self.gate.is_none() => {
                self.gate = Some(self.sites[site].device.gate(&stream).await);
            }
            0 => self.open_gate().await,
            1..5 => std::thread::sleep(Duration::from_micros(self.rng.u64(..300))),
            _ => {
                let ticks = (self.rng.u32(..500_000),);
                let op = stream.launch(&self.sites[site].linger, Shape::new(1, 1), ticks);
                self.note_or_forget(number, Effect::Nothing, op);
            }
        }
    }

    /// Only futures without a value are forgotten, since the others would leak it.
    fn note_or_forget(&mut self, stream: usize, effect: Effect, op: Op<()>) {
        if self.rng.u8(..20) == 0 {
            std::mem::forget(op);
            self.note(stream, effect, Pending::Gone);
        } else {
            self.note(stream, effect, Pending::held(op));
        }
    }

    fn recent_call(&mut self) -> Option<usize> {
        self.calls.len().checked_sub(self.rng.usize(1..8))
    }

    fn abort_a_call(&mut self) {
        if let Some(call) = self.recent_call().map(|call| &mut self.calls[call])
            && let Pending::Held(handle) = &call.future
        {
            call.is_aborted |= handle.abort();
        }
    }

    fn drop_a_future(&mut self) {
        let Some(call) = self.recent_call().map(|call| &mut self.calls[call]) else {
            return;
        };
        if let Pending::Held(handle) = call.future.take()
            && call.allocation.take().is_none()
            && self.rng.bool()
        {
            call.future = Pending::watched(handle);
        }
    }
}

fn any_series(rng: &mut Rng) -> Series {
    let (first, step) = (rng.u32(..), rng.u32(..));
    Series { first, step }
}

fn any_range(rng: &mut Rng, len: usize) -> Range<usize> {
    let (a, b) = (rng.usize(..=len), rng.usize(..=len));
    match rng.u8(..4) {
        0 => 0..len,
        1 => a..len.min(a + rng.usize(..100)),
        _ => a.min(b)..a.max(b),
    }
}

/// Calls `call` with two ranges, which are disjoint if they are of the same cell.
fn with_both<R>(
    cells: &mut [Cell],
    (source, from): (usize, &Range<usize>),
    (target, into): (usize, &Range<usize>),
    call: impl FnOnce(&DeviceSlice<u32>, &mut DeviceSlice<u32>) -> R,
) -> Result<R> {
    let (from, into) = (from.clone(), into.clone());
    Ok(match cells.get_disjoint_mut([source, target]) {
        Ok([source, target]) => call(
            &source.slice().slice(from)?,
            &mut target.slice().slice_mut(into)?,
        ),
        Err(_) if from.end <= into.start => {
            let (front, mut back) = cells[source].slice().split_at_mut(into.start)?;
            call(&front.slice(from)?, &mut back.slice_mut(..into.len())?)
        }
        Err(_) => {
            let (mut front, back) = cells[source].slice().split_at_mut(from.start)?;
            call(&back.slice(..from.len())?, &mut front.slice_mut(into)?)
        }
    })
}

/// Awaits `future` or, if `polls` is given, drops it after that many.
async fn poll_at_most<F: Future>(polls: Option<usize>, future: F) -> Option<F::Output> {
    let Some(polls) = polls else {
        return Some(future.await);
    };
    let mut future = std::pin::pin!(future);
    for _ in 0..polls {
        if let std::task::Poll::Ready(output) = futures::poll!(&mut future) {
            return Some(output);
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    None
}
