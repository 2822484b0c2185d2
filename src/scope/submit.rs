//! Queues a device child on a stream: at once, or when the host work that it waits for has ended.

use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::child::Child;
use super::device_child::{DeviceCall, DeviceChild};
use super::handle::{Defaults, Scope};
use super::state::refused;
use super::stream_pool::{Placement, StreamClass, StreamPool};
use super::task_graph::{Kind, NewNode, Prepared, Queued, Start, Starter};
use crate::completion::{Completion, Op, Pace, Slot, Timing, Value};
use crate::error::{Error, Result};
use crate::memory::Use;
use crate::runtime::waits::{self, Call};
use crate::runtime::{Access, NestedWork};
use crate::stream::{After, Modifiers, Stream};
use crate::trace::Origin;

type Output<C> = <<C as DeviceCall>::Kept as DeviceChild>::Output;

impl<E> Scope<'_, E> {
    #[track_caller]
    pub(crate) fn add_operation<O: DeviceChild, F>(
        &self,
        operation: Result<O>,
    ) -> Child<O::Output, F> {
        match operation {
            Ok(operation) => self.add_device_call(operation),
            Err(error) => self.refuse(error),
        }
    }

    #[track_caller]
    pub(super) fn add_device_call<C: DeviceCall, F>(&self, call: C) -> Child<Output<C>, F> {
        // All of this counts as time spent submitting, or a burst would never go to the backlog.
        let _pace = Pace::begin();
        let mut child = NewChild {
            streams: &self.state.streams,
            defaults: &self.defaults,
            location: Location::caller(),
            origin: Some(Origin::here()),
            call: Some(call),
            future: None,
        };
        match (self.state).add(NewNode::new(Kind::Device), &self.after, &mut child) {
            Ok(node) => Child::new(child.future.expect("it was added"), Some(node)),
            Err(error) => {
                let value = child.take_call().keep().salvage();
                Child::new(refused(self.device(), error, value), None)
            }
        }
    }
}

/// A device child while it is being added.
struct NewChild<'a, C: DeviceCall> {
    streams: &'a Arc<StreamPool>,
    defaults: &'a Arc<Defaults>,
    location: &'static Location<'static>,
    /// Captured outside the graph's lock, since that calls the tracing subscriber.
    origin: Option<Origin>,
    /// Replaced by `future` when it is queued or deferred.
    call: Option<C>,
    future: Option<Op<Output<C>>>,
}

impl<C: DeviceCall> NewChild<'_, C> {
    fn take_call(&mut self) -> C {
        self.call.take().expect("a child is queued once")
    }
}

impl<C: DeviceCall> Starter for NewChild<'_, C> {
    fn may_queue_now(&self) -> bool {
        let call = self.call.as_ref().expect("it is not queued yet");
        self.defaults.with_accesses(call, |accesses, _| {
            !accesses.iter().any(|a| a.tracker.has_reservations())
        })
    }

    fn queue_now(&mut self, after: After) -> Queued {
        let call = self.take_call();
        let future = (self.future).insert(self.defaults.queue(self.streams, call, after));
        Queued {
            operation: future.completion().clone(),
            deliver: None,
        }
    }

    fn defer(&mut self) -> Prepared {
        let deferred = Deferred {
            streams: self.streams.clone(),
            defaults: self.defaults.clone(),
            completion: Arc::new(Completion::new(None)),
            value: Arc::default(),
            called_at: self.defaults.modifiers.is_timed.then(Instant::now),
        };
        let (completion, operation) = (deferred.completion.clone(), self.take_call().keep());
        let value = Value::Shared(deferred.value.clone());
        self.future = Some(Op::new(Ok(completion.clone()), value));
        let call = Some(self.defaults.describe_call(&operation, self.location));
        // It belongs to the CPU task that adds it, not to the one that happens to unblock it.
        let nested = NestedWork::current();
        let origin = self.origin.take().expect("a child is deferred once");
        let start = move |dependencies| {
            let start = || deferred.start(operation, dependencies);
            origin.resume(|| NestedWork::within(nested.as_ref(), start))
        };
        Prepared {
            completion,
            start: Some(Start::Device(Box::new(start))),
            call,
        }
    }
}

impl Defaults {
    /// Calls `look` with the accesses that `call` would be queued with now, and its parent's
    /// nested work.
    #[inline]
    fn with_accesses<R>(
        &self,
        call: &impl DeviceCall,
        look: impl FnOnce(&[Access<'_>], Option<&Arc<NestedWork>>) -> R,
    ) -> R {
        let Some(guard) = NestedWork::enter_for_caller(self.modifiers.nested.as_ref()) else {
            let mut accesses = SmallVec::<[_; 4]>::new();
            call.accesses().for_each(|access| accesses.push(access));
            return look(&accesses, None);
        };
        // What cannot be redirected is refused when it is queued.
        let accesses = guard
            .redirect(call.accesses().collect())
            .unwrap_or_default();
        look(&accesses, Some(guard.nested()))
    }

    fn describe_call(&self, child: &impl DeviceChild, place: &'static Location<'static>) -> Call {
        self.with_accesses(child, |accesses, nested| {
            let mut call = Call::new(child.name(), accesses, self.device.0.group.warn_after());
            call.place_in_source = Some(place);
            call.parents = nested.map(NestedWork::call_numbers).unwrap_or_default();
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
        let accesses = outputs.iter().filter_map(Use::access);
        let stream = streams.choose(&self.placement(class), accesses, &[]);
        let modifiers = Modifiers {
            nested: self.modifiers.nested.clone(),
            ..Modifiers::default()
        };
        let stream = Stream::clone(&stream).with_modifiers(modifiers);
        stream.poison(outputs, name, cause);
    }

    fn queue<C: DeviceCall>(&self, streams: &StreamPool, call: C, after: After) -> Op<Output<C>> {
        let placement = self.placement(call.stream_class());
        let stream = streams.choose(&placement, call.accesses(), &after);
        if after.is_empty() && !self.has_modifiers {
            return call.queue_now(&stream).reported();
        }
        let stream = Stream::clone(&stream).with_modifiers(Modifiers {
            after,
            ..self.modifiers.clone()
        });
        call.queue_now(&stream).reported()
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
                let nested = NestedWork::current();
                let poison = move || defaults.poison(&streams, class, &outputs, name, cause);
                let poison = move || NestedWork::within(nested.as_ref(), poison);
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
