//! The streams that a scope spreads its device children over.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::Priority;
use crate::completion::{Completion, Stage};
use crate::device::Device;
use crate::memory::Use;
use crate::runtime::Family;
use crate::stream::Stream;

/// How far the search for a child's predecessors goes. They only make one stream the better choice.
const MOST_CONSIDERED: usize = 96;

pub(super) struct StreamPool {
    width: usize,
    /// That of the CPU task that opened the scope.
    family: Option<Arc<Family>>,
    shelves: Mutex<Vec<Shelf>>,
}

/// Where a child is to run.
pub(super) struct Placement<'a> {
    pub device: &'a Device,
    pub priority: Priority,
    pub nature: Nature,
}

/// Each has streams of its own, so that it is never queued behind another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nature {
    Plain,
    /// Work that the host carries out or holds back.
    Hosted,
    /// A task that waits for nothing but other tasks. They share one stream, and so their launches.
    Fused,
}

const NATURES: [Nature; 3] = [Nature::Plain, Nature::Hosted, Nature::Fused];

/// The streams of one device and priority.
struct Shelf {
    device: Device,
    priority: Priority,
    /// By nature, the least recently used first.
    streams: [Vec<Stream>; NATURES.len()],
}

impl StreamPool {
    pub(super) fn new(width: usize) -> Arc<Self> {
        let shelves = Mutex::default();
        Arc::new(Self {
            width,
            family: Family::current(),
            shelves,
        })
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
        // Any of these streams may be waiting for the parent of a CPU task that calls from outside.
        let is_ours = |caller: &Arc<Family>| {
            self.family
                .as_ref()
                .is_some_and(|own| Arc::ptr_eq(own, caller))
        };
        if Family::current().is_some_and(|caller| !is_ours(&caller)) {
            return new_stream(device, priority);
        }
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

        let mut nature = placement.nature;
        // Right behind what it needs anyway, a child waits for nothing more and saves a wait.
        let mut behind = [None::<usize>; NATURES.len()];
        let mut consider = |earlier: &Arc<Completion>| {
            if earlier.has_reached(Stage::Done) {
                return;
            }
            let found = shelves[shelf].find(earlier);
            if let Some((list, index, 0)) = found {
                let oldest = &mut behind[list as usize];
                *oldest = Some(oldest.map_or(index, |other| other.min(index)));
            }
            let is_hosted =
                |shelf: &Shelf| matches!(shelf.find(earlier), Some((Nature::Hosted, ..)));
            let is_held_back = || {
                !device.engine().runs(earlier)
                    || !earlier.has_reached(Stage::Submitted) && shelves.iter().any(is_hosted)
            };
            nature = match (nature, found) {
                (Nature::Hosted, _) | (_, Some((Nature::Fused, ..))) => nature,
                (_, Some((Nature::Plain, ..))) => Nature::Plain,
                _ if is_held_back() => Nature::Hosted,
                _ => Nature::Plain,
            };
        };
        for access in uses.iter().filter_map(Use::access) {
            access.visit_predecessors(MOST_CONSIDERED, &mut consider);
        }
        stated.iter().for_each(consider);

        let width = if nature == Nature::Fused {
            1
        } else {
            self.width
        };
        let streams = &mut shelves[shelf].streams[nature as usize];
        let load = |index: &usize| streams[*index].queue.pending();
        let index = behind[nature as usize].or_else(|| {
            let lightest = (0..streams.len()).min_by_key(load);
            lightest.filter(|index| load(index) == 0 || streams.len() == width)
        });
        match index {
            Some(index) => streams[index..].rotate_left(1),
            None => streams.push(new_stream(device, priority)),
        }
        streams[streams.len() - 1].clone()
    }
}

fn new_stream(device: &Device, priority: Priority) -> Stream {
    let stream = device.stream_with_priority(priority);
    stream.queue.dedicate_to_a_scope();
    stream
}

impl Shelf {
    /// The nature and index of the stream that has `operation`, and how many came after it there.
    fn find(&self, operation: &Completion) -> Option<(Nature, usize, u64)> {
        NATURES
            .into_iter()
            .zip(&self.streams)
            .find_map(|(list, streams)| {
                let mut streams = streams.iter().enumerate();
                streams.find_map(|(index, s)| Some((list, index, s.queue.count_after(operation)?)))
            })
    }
}
