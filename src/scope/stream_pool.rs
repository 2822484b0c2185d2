//! The streams that a scope spreads its device children over.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::Priority;
use crate::completion::{Completion, Stage};
use crate::device::Device;
use crate::memory::Use;
use crate::runtime::Family;
use crate::stream::Stream;

/// How far the search for a child's predecessors goes. They only guide the choice of a stream.
const MOST_CONSIDERED: usize = 96;

pub(super) struct StreamPool {
    width: usize,
    /// The family of the CPU task that opened the scope.
    family: Option<Arc<Family>>,
    sets: Mutex<Vec<StreamSet>>,
}

/// Where a child is to run.
pub(super) struct Placement<'a> {
    pub device: &'a Device,
    pub priority: Priority,
    pub class: StreamClass,
}

/// Each class has streams of its own, so that its work never waits behind another class's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StreamClass {
    Device,
    /// Host steps, and work that waits for one.
    Host,
    /// A task that waits for nothing but other tasks. These share a stream, so they can be fused.
    Task,
}

const CLASSES: [StreamClass; 3] = [StreamClass::Device, StreamClass::Host, StreamClass::Task];

/// The streams of one device and priority.
struct StreamSet {
    device: Device,
    priority: Priority,
    /// By class, the least recently used first.
    streams: [Vec<Stream>; CLASSES.len()],
}

impl StreamPool {
    pub(super) fn new(width: usize) -> Arc<Self> {
        let sets = Mutex::default();
        Arc::new(Self {
            width,
            family: Family::current(),
            sets,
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
        let sets = &mut *self.sets.lock();
        let is_right =
            |s: &StreamSet| Arc::ptr_eq(&s.device.0, &device.0) && s.priority == priority;
        let set = sets.iter().position(is_right).unwrap_or_else(|| {
            sets.push(StreamSet {
                device: device.clone(),
                priority,
                streams: Default::default(),
            });
            sets.len() - 1
        });

        let mut class = placement.class;
        // Directly behind a predecessor, a child waits for nothing extra, and saves one event wait.
        let mut behind = [None::<usize>; CLASSES.len()];
        let mut consider = |earlier: &Arc<Completion>| {
            if earlier.has_reached(Stage::Done) {
                return;
            }
            let found = sets[set].find(earlier);
            if let Some((list, index, 0)) = found {
                let oldest = &mut behind[list as usize];
                *oldest = Some(oldest.map_or(index, |other| other.min(index)));
            }
            let is_hosted =
                |set: &StreamSet| matches!(set.find(earlier), Some((StreamClass::Host, ..)));
            let is_held_back = || {
                !device.engine().runs(earlier)
                    || !earlier.has_reached(Stage::Submitted) && sets.iter().any(is_hosted)
            };
            class = match (class, found) {
                (StreamClass::Host, _) | (_, Some((StreamClass::Task, ..))) => class,
                (_, Some((StreamClass::Device, ..))) => StreamClass::Device,
                _ if is_held_back() => StreamClass::Host,
                _ => StreamClass::Device,
            };
        };
        for access in uses.iter().filter_map(Use::access) {
            access.visit_predecessors(MOST_CONSIDERED, &mut consider);
        }
        stated.iter().for_each(consider);

        let width = if class == StreamClass::Task {
            1
        } else {
            self.width
        };
        let streams = &mut sets[set].streams[class as usize];
        let load = |index: &usize| streams[*index].queue.pending();
        let index = behind[class as usize].or_else(|| {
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

impl StreamSet {
    /// The class and index of the stream that has `operation`, and how many came after it there.
    fn find(&self, operation: &Completion) -> Option<(StreamClass, usize, u64)> {
        CLASSES
            .into_iter()
            .zip(&self.streams)
            .find_map(|(list, streams)| {
                let mut streams = streams.iter().enumerate();
                streams.find_map(|(index, s)| Some((list, index, s.queue.count_after(operation)?)))
            })
    }
}
