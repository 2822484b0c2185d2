//! The streams that a scope spreads its device children over.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::Priority;
use crate::completion::{Completion, Stage};
use crate::device::Device;
use crate::runtime::{Access, NestedWork};
use crate::stream::{Modifiers, Stream};

/// How far the search for a child's predecessors goes. They only guide the choice of a stream.
const MOST_CONSIDERED: usize = 96;

pub(super) struct StreamPool {
    width: usize,
    /// The nested work of the CPU task that opened the scope.
    nested: Option<Arc<NestedWork>>,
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
    /// Tasks that wait only for other tasks. They share one stream, so that they can be fused.
    Task,
}

/// The streams of one device and priority.
struct StreamSet {
    device: Device,
    priority: Priority,
    streams: Vec<PooledStream>,
    /// Counts the children that were placed here.
    uses: u64,
}

struct PooledStream {
    stream: Arc<Stream>,
    class: StreamClass,
    last_use: u64,
}

impl StreamPool {
    pub(super) fn new(width: usize) -> Arc<Self> {
        Arc::new(Self {
            width,
            nested: NestedWork::current(),
            sets: Mutex::default(),
        })
    }

    /// The stream for a child that has these accesses and comes after `stated`. The handle has no
    /// [`Modifiers`].
    pub(super) fn choose<'a>(
        &self,
        placement: &Placement<'_>,
        accesses: impl Iterator<Item = Access<'a>>,
        stated: &[Arc<Completion>],
    ) -> Arc<Stream> {
        // Any of these streams may be waiting for the parent of a CPU task that calls from outside.
        let own_nested = self.nested.as_ref().map(Arc::as_ptr);
        if NestedWork::current().is_some_and(|caller| Some(Arc::as_ptr(&caller)) != own_nested) {
            return new_stream(placement);
        }
        let sets = &mut *self.sets.lock();
        let index = sets.iter().position(|set| set.is_for(placement));
        let index = index.unwrap_or_else(|| {
            sets.push(StreamSet::new(placement));
            sets.len() - 1
        });
        let mut choice = Choice {
            sets,
            own: &sets[index],
            class: placement.class,
            behind: [None; 3],
        };
        for access in accesses {
            access.visit_predecessors(MOST_CONSIDERED, |earlier| choice.consider(earlier));
        }
        stated.iter().for_each(|earlier| choice.consider(earlier));
        let (class, behind) = (choice.class, choice.behind[choice.class as usize]);

        let set = &mut sets[index];
        let chosen = behind.or_else(|| set.least_loaded(class, self.width));
        let chosen = chosen.unwrap_or_else(|| {
            set.streams.push(PooledStream {
                stream: new_stream(placement),
                class,
                last_use: 0,
            });
            set.streams.len() - 1
        });
        set.uses += 1;
        set.streams[chosen].last_use = set.uses;
        set.streams[chosen].stream.clone()
    }
}

fn new_stream(placement: &Placement<'_>) -> Arc<Stream> {
    let stream = placement.device.stream_with_priority(placement.priority);
    stream.queue.dedicate_to_a_scope();
    Arc::new(stream.with_modifiers(Modifiers::default()))
}

/// What a child's predecessors say about its stream.
struct Choice<'a> {
    sets: &'a [StreamSet],
    own: &'a StreamSet,
    class: StreamClass,
    /// For each class, the least recently used stream whose last operation is a predecessor. A
    /// child waits for nothing extra there, and saves one event wait.
    behind: [Option<usize>; 3],
}

impl Choice<'_> {
    fn consider(&mut self, earlier: &Arc<Completion>) {
        if earlier.has_reached(Stage::Done) {
            return;
        }
        let (found, streams) = (self.own.find(earlier), &self.own.streams);
        if let Some((index, 0)) = found {
            let oldest = &mut self.behind[streams[index].class as usize];
            if oldest.is_none_or(|other| streams[index].last_use < streams[other].last_use) {
                *oldest = Some(index);
            }
        }
        self.class = match (self.class, found.map(|(index, _)| streams[index].class)) {
            (StreamClass::Host, _) | (_, Some(StreamClass::Task)) => self.class,
            (_, Some(StreamClass::Device)) => StreamClass::Device,
            _ if self.needs_host_wait(earlier) => StreamClass::Host,
            _ => StreamClass::Device,
        };
    }

    /// Whether the host would have to hold a child back until `earlier` is submitted or done.
    fn needs_host_wait(&self, earlier: &Arc<Completion>) -> bool {
        let is_on_host_stream = |set: &StreamSet| {
            (set.find(earlier)).is_some_and(|(at, _)| set.streams[at].class == StreamClass::Host)
        };
        !self.own.device.engine().runs(earlier)
            || !earlier.has_reached(Stage::Submitted) && self.sets.iter().any(is_on_host_stream)
    }
}

impl StreamSet {
    fn new(placement: &Placement<'_>) -> Self {
        Self {
            device: placement.device.clone(),
            priority: placement.priority,
            streams: Vec::new(),
            uses: 0,
        }
    }

    fn is_for(&self, placement: &Placement<'_>) -> bool {
        Arc::ptr_eq(&self.device.0, &placement.device.0) && self.priority == placement.priority
    }

    /// The index of the stream that has `operation`, and how many came after it there.
    #[inline]
    fn find(&self, operation: &Completion) -> Option<(usize, u64)> {
        let mut streams = self.streams.iter().enumerate();
        streams.find_map(|(index, s)| Some((index, s.stream.queue.count_after(operation)?)))
    }

    /// The stream of `class` with the least work, unless all are busy and another may be made.
    fn least_loaded(&self, class: StreamClass, width: usize) -> Option<usize> {
        let width = if class == StreamClass::Task { 1 } else { width };
        let streams = || (self.streams.iter().zip(0..)).filter(|(s, _)| s.class == class);
        let loads = streams().map(|(s, index)| (s.stream.queue.pending(), s.last_use, index));
        let (load, _, index) = loads.min()?;
        (load == 0 || streams().count() == width).then_some(index)
    }
}
