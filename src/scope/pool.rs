//! The streams that a scope spreads its device children over.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::device::Device;
use crate::driver::Priority;
use crate::memory::Use;
use crate::queue;
use crate::reactor::{Completion, Stage};
use crate::stream::Stream;

pub(super) struct StreamPool {
    width: usize,
    shelves: Mutex<Vec<Shelf>>,
}

/// Where a child is to run.
pub(super) struct Placement<'a> {
    pub device: &'a Device,
    pub priority: Priority,
    /// It is a closure, which holds up its stream.
    pub is_on_host: bool,
}

/// The streams of one device and priority.
struct Shelf {
    device: Device,
    priority: Priority,
    /// Those for closures, and for work that the host holds back, come second. Nothing else is
    /// ever queued behind these.
    streams: [Streams; 2],
}

/// The least recently used comes first.
#[derive(Default)]
struct Streams(Vec<Stream>);

impl StreamPool {
    pub(super) fn new(width: usize) -> Arc<Self> {
        let shelves = Mutex::default();
        Arc::new(Self { width, shelves })
    }

    pub(super) fn choose(
        &self,
        placement: &Placement<'_>,
        uses: &[Use],
        stated: &[Arc<Completion>],
    ) -> Stream {
        let mut earlier = queue::predecessors(uses.iter().filter_map(Use::access));
        let is_pending = |operation: &&Arc<Completion>| !operation.has_reached(Stage::Done);
        earlier.extend(stated.iter().filter(is_pending).cloned());

        let Placement {
            device, priority, ..
        } = *placement;
        let shelves = &mut *self.shelves.lock();
        let is_held_back = |operation: &Arc<Completion>| {
            !device.engine().runs(operation)
                || !operation.has_reached(Stage::Submitted)
                    && shelves.iter().any(|s| s.streams[1].have(operation))
        };
        let waits_on_host = placement.is_on_host || earlier.iter().any(is_held_back);

        let is_right = |s: &Shelf| Arc::ptr_eq(&s.device.0, &device.0) && s.priority == priority;
        let index = shelves.iter().position(is_right).unwrap_or_else(|| {
            shelves.push(Shelf {
                device: device.clone(),
                priority,
                streams: Default::default(),
            });
            shelves.len() - 1
        });
        let Streams(streams) = &mut shelves[index].streams[usize::from(waits_on_host)];

        // Right behind what it needs anyway, it waits for nothing more and saves a wait.
        let ends_in_one = |stream: &Stream| {
            (earlier.iter()).any(|operation| stream.queue.count_after(operation) == Some(0))
        };
        let load = |index: &usize| streams[*index].queue.pending();
        let index = streams.iter().position(ends_in_one).or_else(|| {
            let lightest = (0..streams.len()).min_by_key(load);
            lightest.filter(|index| load(index) == 0 || streams.len() == self.width)
        });
        let stream = match index {
            Some(index) => streams.remove(index),
            None => device.stream_with_priority(priority),
        };
        streams.push(stream.clone());
        stream
    }
}

impl Streams {
    fn have(&self, operation: &Completion) -> bool {
        (self.0.iter()).any(|stream| stream.queue.count_after(operation).is_some())
    }
}
