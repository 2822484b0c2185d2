//! Takes a device child to a stream: at once, or when the host has stopped holding it back.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::home::{AtOnce, refused};
use super::plan::{Kind, Newcomer, Prepared, Queued, Start};
use super::pool::{Nature, Placement, StreamPool};
use super::{Child, Defaults, Scope};
use crate::completion::{Completion, Op, Pace, Slot, Timing, Value};
use crate::error::{Error, Result};
use crate::memory::Use;
use crate::runtime::waits::{self, Call};
use crate::runtime::{Access, Family};
use crate::stream::{After, Stream, Terms};
use crate::trace::Origin;

/// An operation that borrows nothing, and so can be queued at any time.
pub(crate) trait Operation: Send + 'static {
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

    fn nature(&self) -> Nature {
        Nature::Plain
    }
}

impl<E> Scope<'_, E> {
    #[track_caller]
    pub(crate) fn add_operation<O: Operation, F>(
        &self,
        operation: Result<O>,
    ) -> Child<O::Output, F> {
        let operation = match operation {
            Ok(operation) => operation,
            Err(error) => return self.refuse(error),
        };
        // All of this counts as time spent submitting, or a burst would never go to the backlog.
        let _pace = Pace::begin();
        let (newcomer, place_in_source) = (Newcomer::new(Kind::Device), Location::caller());
        // One of the two closures runs, or neither.
        let (operation, future) = (RefCell::new(Some(operation)), Cell::new(None));
        let take = || operation.take().expect("a child is queued once");

        // Dropping it calls the subscriber, and `prepare` is dropped under the plan's lock.
        let origin = Cell::new(Some(Origin::here()));
        let prepare = || {
            let deferred = Deferred {
                streams: self.home.streams.clone(),
                defaults: self.defaults.clone(),
                completion: Arc::new(Completion::new(None)),
                value: Arc::default(),
                called_at: self.defaults.terms.is_timed.then(Instant::now),
            };
            let (completion, operation) = (deferred.completion.clone(), take());
            let value = Value::Shared(deferred.value.clone());
            future.set(Some(Op::new(Ok(completion.clone()), value)));
            let call = Some(self.defaults.describe_call(&operation, place_in_source));
            // It belongs to the CPU task that adds it, not to one that happens to let it go.
            let family = Family::current();
            let origin = origin.take().expect("a child is prepared once");
            let start = move |verdict| {
                let start = || deferred.start(operation, verdict);
                origin.resume(|| Family::within(family.as_ref(), start))
            };
            Prepared {
                completion,
                start: Some(Start::Device(Box::new(start))),
                call,
            }
        };
        let mut queue_now = |after| {
            let queued = self.defaults.queue(&self.home.streams, take(), after);
            let operation = queued.completion().clone();
            future.set(Some(queued));
            let deliver = None;
            Queued { operation, deliver }
        };
        let is_contested = || {
            let is_any_reserved = |accesses: &[Access<'_>], _: Option<&_>| {
                accesses
                    .iter()
                    .any(|access| access.tracker.has_reservations())
            };
            (operation.borrow().as_ref())
                .is_some_and(|o| self.defaults.with_accesses(o, is_any_reserved))
        };
        let at_once = AtOnce {
            is_contested: &is_contested,
            queue: &mut queue_now,
        };
        match (self.home).admit(newcomer, &self.after, prepare, Some(at_once)) {
            Ok(member) => Child::new(future.take().expect("it was admitted"), Some(member)),
            Err(error) => Child::new(refused(self.device(), error, take().salvage()), None),
        }
    }
}

impl Defaults {
    /// Shows the accesses that `operation` would be queued with now, and its family.
    #[inline]
    fn with_accesses<R>(
        &self,
        operation: &impl Operation,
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

    fn describe_call(&self, operation: &impl Operation, place: &'static Location<'static>) -> Call {
        self.with_accesses(operation, |accesses, family| {
            let mut call = Call::new(operation.name(), accesses, self.device.0.group.warn_after());
            call.place_in_source = Some(place);
            call.parents = family.map(Family::call_numbers).unwrap_or_default();
            call
        })
    }

    fn placement(&self, nature: Nature) -> Placement<'_> {
        Placement {
            device: &self.device,
            priority: self.priority,
            nature,
        }
    }

    fn poison(
        &self,
        streams: &StreamPool,
        nature: Nature,
        outputs: &[Use],
        name: String,
        cause: Error,
    ) {
        let stream = streams.choose(&self.placement(nature), outputs, &[]);
        let terms = Terms {
            family: self.terms.family.clone(),
            ..Terms::default()
        };
        stream.with_terms(terms).poison(outputs, name, cause);
    }

    fn queue<O: Operation>(
        &self,
        streams: &StreamPool,
        operation: O,
        after: After,
    ) -> Op<O::Output> {
        let stream = streams.choose(
            &self.placement(operation.nature()),
            operation.uses(),
            &after,
        );
        let stream = stream.with_terms(Terms {
            after,
            ..self.terms.clone()
        });
        operation.queue(&stream).reported()
    }
}

/// The far end of a handle that was given out before its operation was queued.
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
        operation: impl Operation<Output = T>,
        verdict: Result<After>,
    ) -> Result<Queued> {
        let (streams, defaults) = (&self.streams, &self.defaults);
        let outputs = Vec::from_iter(operation.uses().iter().filter(|u| u.may_change()).cloned());
        let nature = operation.nature();
        let name = (!outputs.is_empty()).then(|| operation.name());
        let fail = |error: Error, value: Option<T>| {
            if let Some(name) = name {
                let (streams, defaults) = (streams.clone(), defaults.clone());
                let cause = self.completion.first_cause(error.clone());
                let family = Family::current();
                let poison = move || defaults.poison(&streams, nature, &outputs, name, cause);
                let poison = move || Family::within(family.as_ref(), poison);
                waits::withdraw(&self.completion, Box::new(poison));
            }
            *self.value.lock() = value;
            Err(error)
        };
        let mut queued = match verdict {
            Ok(after) => defaults.queue(streams, operation, after),
            Err(error) => return fail(error, operation.salvage()),
        };
        // Its caller was told that it had been accepted, so a refusal now is a failure.
        if let (None, Err(error)) = (&queued.completion().place, queued.completion().result()) {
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
