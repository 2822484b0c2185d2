//! Queues a device child on a stream: at once, or when the host work that it waits for has ended.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::child::Child;
use super::handle::{Defaults, Scope};
use super::state::{AtOnce, refused};
use super::stream_pool::{Placement, StreamClass, StreamPool};
use super::task_graph::{Kind, NewNode, Prepared, Queued, Start};
use crate::completion::{Completion, Op, Pace, Slot, Timing, Value};
use crate::error::{Error, Result};
use crate::memory::Use;
use crate::runtime::waits::{self, Call};
use crate::runtime::{Access, Family};
use crate::stream::{After, Stream, Terms};
use crate::trace::Origin;

/// An operation that borrows nothing, and so can be queued at any time.
pub(crate) trait DeviceChild: Send + 'static {
    type Output: Send + 'static;

    fn uses(&self) -> &[Use];

    /// Its name in warnings, and in [`Error::Poisoned`] should it never be queued.
    fn name(&self) -> String;

    fn queue(self, stream: &Stream) -> Op<Self::Output>;

    /// What its handle gives back if it is never queued.
    fn salvage(self) -> Option<Self::Output>
    where
        Self: Sized,
    {
        None
    }

    fn class(&self) -> StreamClass {
        StreamClass::Device
    }
}

impl<E> Scope<'_, E> {
    #[track_caller]
    pub(crate) fn add_operation<O: DeviceChild, F>(
        &self,
        operation: Result<O>,
    ) -> Child<O::Output, F> {
        let operation = match operation {
            Ok(operation) => operation,
            Err(error) => return self.refuse(error),
        };
        // All of this counts as time spent submitting, or a burst would never go to the backlog.
        let _pace = Pace::begin();
        let (new, place_in_source) = (NewNode::new(Kind::Device), Location::caller());
        // One of the two closures runs, or neither.
        let (operation, future) = (RefCell::new(Some(operation)), Cell::new(None));
        let take = || operation.take().expect("a child is queued once");

        // Dropping it calls the subscriber, and `prepare` is dropped under the graph's lock.
        let origin = Cell::new(Some(Origin::here()));
        let prepare = || {
            let deferred = Deferred {
                streams: self.state.streams.clone(),
                defaults: self.defaults.clone(),
                completion: Arc::new(Completion::new(None)),
                value: Arc::default(),
                called_at: self.defaults.terms.is_timed.then(Instant::now),
            };
            let (completion, operation) = (deferred.completion.clone(), take());
            let value = Value::Shared(deferred.value.clone());
            future.set(Some(Op::new(Ok(completion.clone()), value)));
            let call = Some(self.defaults.describe_call(&operation, place_in_source));
            // It belongs to the CPU task that adds it, not to the one that happens to unblock it.
            let family = Family::current();
            let origin = origin.take().expect("a child is prepared once");
            let start = move |dependencies| {
                let start = || deferred.start(operation, dependencies);
                origin.resume(|| Family::within(family.as_ref(), start))
            };
            Prepared {
                completion,
                start: Some(Start::Device(Box::new(start))),
                call,
            }
        };
        let mut queue_now = |after| {
            let queued = self.defaults.queue(&self.state.streams, take(), after);
            let operation = queued.completion().clone();
            future.set(Some(queued));
            let deliver = None;
            Queued { operation, deliver }
        };
        let is_reserved = || {
            let is_any_reserved = |accesses: &[Access<'_>], _: Option<&_>| {
                accesses
                    .iter()
                    .any(|access| access.tracker.has_reservations())
            };
            (operation.borrow().as_ref())
                .is_some_and(|o| self.defaults.with_accesses(o, is_any_reserved))
        };
        let at_once = AtOnce {
            is_reserved: &is_reserved,
            queue: &mut queue_now,
        };
        match (self.state).add(new, &self.after, prepare, Some(at_once)) {
            Ok(node) => Child::new(future.take().expect("it was added"), Some(node)),
            Err(error) => Child::new(refused(self.device(), error, take().salvage()), None),
        }
    }
}

impl Defaults {
    /// Calls `look` with the accesses that `operation` would be queued with now, and its family.
    #[inline]
    fn with_accesses<R>(
        &self,
        operation: &impl DeviceChild,
        look: impl FnOnce(&[Access<'_>], Option<&Arc<Family>>) -> R,
    ) -> R {
        let accesses = operation.uses().iter().filter_map(Use::access);
        let Some(pass) = Family::pass_for_caller(self.terms.family.as_ref()) else {
            return look(&SmallVec::<[_; 4]>::from_iter(accesses), None);
        };
        // What cannot be redirected is refused when it is queued.
        let accesses = pass.redirect(accesses.collect()).unwrap_or_default();
        look(&accesses, Some(pass.family()))
    }

    fn describe_call(
        &self,
        operation: &impl DeviceChild,
        place: &'static Location<'static>,
    ) -> Call {
        self.with_accesses(operation, |accesses, family| {
            let mut call = Call::new(operation.name(), accesses, self.device.0.group.warn_after());
            call.place_in_source = Some(place);
            call.parents = family.map(Family::call_numbers).unwrap_or_default();
            call
        })
    }

    fn placement(&self, class: StreamClass) -> Placement<'_> {
        Placement {
            device: &self.device,
            priority: self.priority,
            class,
        }
    }

    fn poison(
        &self,
        streams: &StreamPool,
        class: StreamClass,
        outputs: &[Use],
        name: String,
        cause: Error,
    ) {
        let stream = streams.choose(&self.placement(class), outputs, &[]);
        let terms = Terms {
            family: self.terms.family.clone(),
            ..Terms::default()
        };
        stream.with_terms(terms).poison(outputs, name, cause);
    }

    fn queue<O: DeviceChild>(
        &self,
        streams: &StreamPool,
        operation: O,
        after: After,
    ) -> Op<O::Output> {
        let stream = streams.choose(&self.placement(operation.class()), operation.uses(), &after);
        let stream = stream.with_terms(Terms {
            after,
            ..self.terms.clone()
        });
        operation.queue(&stream).reported()
    }
}

/// Queues a child that has had to wait, and passes the result to the handle that its caller holds.
struct Deferred<T> {
    streams: Arc<StreamPool>,
    defaults: Arc<Defaults>,
    completion: Arc<Completion>,
    value: Arc<Slot<T>>,
    called_at: Option<Instant>,
}

impl<T: Send + 'static> Deferred<T> {
    fn start(
        self,
        operation: impl DeviceChild<Output = T>,
        dependencies: Result<After>,
    ) -> Result<Queued> {
        let (streams, defaults) = (&self.streams, &self.defaults);
        let outputs = Vec::from_iter(operation.uses().iter().filter(|u| u.may_change()).cloned());
        let class = operation.class();
        let name = (!outputs.is_empty()).then(|| operation.name());
        let fail = |error: Error, value: Option<T>| {
            if let Some(name) = name {
                let (streams, defaults) = (streams.clone(), defaults.clone());
                let cause = self.completion.first_cause(error.clone());
                let family = Family::current();
                let poison = move || defaults.poison(&streams, class, &outputs, name, cause);
                let poison = move || Family::within(family.as_ref(), poison);
                waits::withdraw(&self.completion, Box::new(poison));
            }
            *self.value.lock() = value;
            Err(error)
        };
        let mut queued = match dependencies {
            Ok(after) => defaults.queue(streams, operation, after),
            Err(error) => return fail(error, operation.salvage()),
        };
        // Its caller was told that it had been accepted, so a refusal now is a failure.
        if let (None, Err(error)) = (&queued.completion().position, queued.completion().result()) {
            return fail(error, queued.take_value());
        }
        let Self {
            completion,
            value,
            called_at,
            ..
        } = self;
        Ok(Queued {
            operation: queued.completion().clone(),
            deliver: Some(Box::new(move || {
                *value.lock() = queued.take_value();
                if let (Some(queued), Some(timing)) = (called_at, queued.completion().timing()) {
                    completion.set_timing(Timing { queued, ..timing });
                }
            })),
        })
    }
}
