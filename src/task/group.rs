//! Tasks that are submitted together, as one operation.

use super::long_group::LongGroup;
use super::table::PORTION;
use super::tables::Tables;
use super::{Order, Table, Task};
use crate::completion::Op;
use crate::error::Result;
use crate::kernel::{AsArgs, Packer, Signature};
use crate::memory::{Region, Use};
use crate::runtime::{Command, HostStepKind, Mode, Request};
use crate::stream::Stream;
use crate::trace::Kind;

/// With a larger table than this, even filling the pinned memory is no work for a caller's thread.
const MOST_FOR_A_CALLER: usize = 1024;
/// It sends an operation to the submitters.
const HEAVY: usize = 64;

/// Tasks of one kind that have passed every check, and borrow nothing.
pub(crate) struct PreparedGroup {
    table: Table,
    order: Order,
    uses: Vec<Use>,
}

impl PreparedGroup {
    /// They run side by side only if `order` allows it and no two conflict.
    pub(crate) fn new<S: Signature>(
        task: &Task<S>,
        all: impl IntoIterator<Item = (usize, impl AsArgs<S>)>,
        order: Order,
    ) -> Result<Self> {
        let function = task.code.function();
        let (mut table, mut packer) = (Table::new(task.code.clone()), Packer::listing(function));
        let mut uses = Uses::default();
        for (threads, mut arguments) in all {
            // SAFETY: outside this round, the packer is only restarted or dropped.
            let packer = unsafe { packer.restart() };
            let threads = task.prepare(threads, arguments.borrow_args(), packer)?;
            if threads > 0 {
                table.push_unbound(threads, &packer.bytes);
                uses.add(packer.listed.as_deref().unwrap_or_default());
            }
        }
        let globals = function.globals().filter(|_| table.len() > 0);
        let conflicts = globals.clone().any(|(_, mode)| mode != Mode::Read) || uses.conflict();
        let mut uses = uses.all;
        uses.extend(globals.map(|(region, mode)| Use::new(region, mode)));
        let order = if conflicts { Order::InOrder } else { order };
        Ok(Self { table, order, uses })
    }

    pub(super) fn of_one(table: Table, uses: Vec<Use>) -> Self {
        let order = Order::SideBySide;
        Self { table, order, uses }
    }

    pub(crate) fn name(&self) -> String {
        self.table.code().function().name.clone()
    }

    pub(crate) fn uses(&self) -> &[Use] {
        &self.uses
    }
}

/// The memory of many tasks, in few ranges.
#[derive(Default)]
struct Uses {
    all: Vec<Use>,
    /// For each of a task's buffers, the range that the task before it went into.
    latest: Vec<usize>,
    /// The bytes of each write, added up. The ranges have fewer if they absorbed an overlap.
    written: usize,
}

/// The last class of use, after reads and updates.
const WRITES: usize = 2;

impl Uses {
    #[inline]
    fn add(&mut self, buffers: &[(&Region, Mode)]) {
        for (position, &(region, mode)) in buffers.iter().enumerate() {
            if !matches!(mode, Mode::Read | Mode::Update) {
                self.written += region.bytes();
            }
            if let Some(&index) = self.latest.get(position)
                && self.all[index].mode == mode
                && self.all[index].region.absorb(region)
            {
                continue;
            }
            self.latest.resize(self.latest.len().max(position + 1), 0);
            self.latest[position] = self.all.len();
            self.all.push(Use::new(region, mode));
        }
    }

    /// Borrowing does not rule out that two tasks write the same bytes: a global can have several
    /// handles.
    fn conflict(&self) -> bool {
        let span = |used: &Use| {
            let class = match used.mode {
                Mode::Read => 0,
                Mode::Update => 1,
                _ => WRITES,
            };
            // Not by address, which a new buffer may not have yet.
            let allocation = used.region.access(used.mode).tracker.id();
            (allocation, used.region.offset(), used.region.bytes(), class)
        };
        let mut spans = Vec::from_iter(self.all.iter().map(span));
        spans.sort_unstable();
        let (mut ends, mut written) = ([(0, 0); WRITES + 1], 0);
        for (allocation, offset, bytes, class) in spans {
            let start = (allocation, offset);
            let clashes = |other: usize| start < ends[other] && (other != class || class == WRITES);
            if (0..ends.len()).any(clashes) {
                return true;
            }
            ends[class] = ends[class].max((allocation, offset + bytes));
            written += if class == WRITES { bytes } else { 0 };
        }
        written != self.written
    }
}

impl Stream {
    pub(crate) fn submit_group(&self, group: Result<PreparedGroup>) -> Op<()> {
        let queue = |PreparedGroup { table, order, uses }| {
            let function = table.code().function();
            self.queue.engine().check_owns("task", function.engine())?;
            let mut request = Request::default();
            uses.iter()
                .for_each(|used: &Use| used.declare(&mut request));
            if table.launches(order) > PORTION {
                let name = Some(function.name.clone());
                let device = self.device().clone();
                let group = LongGroup {
                    device,
                    table,
                    order,
                };
                // SAFETY: the task and so its buffers are on this device, and they are declared.
                let start = move |step| unsafe { group.start(step) };
                let command = Command::host(HostStepKind::Library, Kind::Task.into(), name, start);
                return self.enqueue(request, command);
            }
            let least_weight = if table.len() > MOST_FOR_A_CALLER {
                HEAVY
            } else {
                1
            };
            let mut tables = Tables::new(self.device(), order, least_weight);
            tables.by_kind.push(table);
            self.enqueue(request, Command::tasks(tables))
        };
        self.op(group.and_then(queue), ())
    }
}
