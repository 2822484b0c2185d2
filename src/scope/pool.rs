//! The streams that a scope spreads its device children over.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::device::Device;
use crate::driver::Priority;
use crate::memory::Use;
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
    /// ever queued behind these. In each list the least recently used comes first.
    streams: [Vec<Stream>; 2],
}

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
        let Placement {
            device, priority, ..
        } = *placement;
        let shelves = &mut *self.shelves.lock();
        let is_right = |s: &Shelf| Arc::ptr_eq(&s.device.0, &device.0) && s.priority == priority;
        let shelf = shelves.iter().position(is_right).unwrap_or_else(|| {
            shelves.push(Shelf {
                device: device.clone(),
                priority,
                streams: Default::default(),
            });
            shelves.len() - 1
        });

        let mut waits_on_host = placement.is_on_host;
        // Right behind what it needs anyway, a child waits for nothing more and saves a wait.
        let mut behind: [Option<usize>; 2] = [None; 2];
        let mut consider = |earlier: &Arc<Completion>| {
            if earlier.has_reached(Stage::Done) {
                return;
            }
            let found = shelves[shelf].find(earlier);
            if let Some((list, index, 0)) = found {
                behind[list] = Some(behind[list].map_or(index, |other| other.min(index)));
            }
            let is_in_second_list = |shelf: &Shelf| matches!(shelf.find(earlier), Some((1, ..)));
            waits_on_host |= match found {
                Some((0, ..)) => false,
                _ if !device.engine().runs(earlier) => true,
                _ => {
                    !earlier.has_reached(Stage::Submitted) && shelves.iter().any(is_in_second_list)
                }
            };
        };
        for access in uses.iter().filter_map(Use::access) {
            access.for_each_predecessor(&mut consider);
        }
        stated.iter().for_each(consider);

        let list = usize::from(waits_on_host);
        let streams = &mut shelves[shelf].streams[list];
        let load = |index: &usize| streams[*index].queue.pending();
        let index = behind[list].or_else(|| {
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

impl Shelf {
    /// The list and index of the stream that has `operation`, and how many came after it there.
    fn find(&self, operation: &Completion) -> Option<(usize, usize, u64)> {
        self.streams.iter().enumerate().find_map(|(list, streams)| {
            let mut streams = streams.iter().enumerate();
            streams.find_map(|(index, s)| Some((list, index, s.queue.count_after(operation)?)))
        })
    }
}
