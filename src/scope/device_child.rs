//! The operations that a scope can take as device children.

use bytemuck::Pod;

use super::stream_pool::StreamClass;
use crate::completion::Op;
use crate::graph::{Downloads, PreparedReplay};
use crate::kernel::PreparedLaunch;
use crate::memory::{HostBuffer, Use};
use crate::routine::PreparedCall;
use crate::runtime::Access;
use crate::stream::{Stream, Upload};
use crate::task::{PreparedGroup, PreparedParent, PreparedTask};
use crate::trace::Kind;

/// An operation that borrows nothing, and so can be queued at any time.
pub(crate) trait DeviceChild: Send + 'static {
    type Output: Send + 'static;

    fn uses(&self) -> &[Use];

    /// Its name in warnings, and in [`Poisoned`](crate::Error::Poisoned) if it is never queued.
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

/// A call that is being added to a scope. Unlike a [`DeviceChild`], it may borrow its arguments.
pub(super) trait DeviceCall {
    type Kept: DeviceChild;

    fn accesses(&self) -> impl Iterator<Item = Access<'_>>;

    fn stream_class(&self) -> StreamClass;

    fn queue_now(self, stream: &Stream) -> Op<<Self::Kept as DeviceChild>::Output>;

    /// The same call, in a form that can wait.
    fn keep(self) -> Self::Kept;
}

impl<O: DeviceChild> DeviceCall for O {
    type Kept = Self;

    fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        self.uses().iter().filter_map(Use::access)
    }

    fn stream_class(&self) -> StreamClass {
        self.class()
    }

    fn queue_now(self, stream: &Stream) -> Op<O::Output> {
        self.queue(stream)
    }

    fn keep(self) -> Self {
        self
    }
}

impl DeviceChild for PreparedLaunch {
    type Output = ();

    fn name(&self) -> String {
        self.kernel.name().to_owned()
    }

    fn uses(&self) -> &[Use] {
        &self.uses
    }

    fn queue(self, stream: &Stream) -> Op<()> {
        stream.launch_prepared(&self)
    }
}

impl DeviceChild for PreparedCall {
    type Output = ();

    fn name(&self) -> String {
        self.name()
    }

    fn uses(&self) -> &[Use] {
        self.uses()
    }

    fn queue(self, stream: &Stream) -> Op<()> {
        stream.call_prepared(self)
    }

    fn class(&self) -> StreamClass {
        if self.is_on_host() {
            StreamClass::Host
        } else {
            StreamClass::Device
        }
    }
}

impl DeviceChild for PreparedParent {
    type Output = ();

    fn name(&self) -> String {
        self.name()
    }

    fn uses(&self) -> &[Use] {
        self.uses()
    }

    fn queue(self, stream: &Stream) -> Op<()> {
        stream.launch_prepared_parent(self)
    }

    fn class(&self) -> StreamClass {
        StreamClass::Host
    }
}

impl DeviceChild for PreparedReplay {
    type Output = Downloads;

    fn name(&self) -> String {
        self.name()
    }

    fn uses(&self) -> &[Use] {
        self.uses()
    }

    fn queue(self, stream: &Stream) -> Op<Downloads> {
        stream.replay_prepared(self)
    }
}

impl DeviceChild for PreparedTask {
    type Output = ();

    fn name(&self) -> String {
        self.name()
    }

    fn uses(&self) -> &[Use] {
        self.uses()
    }

    fn queue(self, stream: &Stream) -> Op<()> {
        stream.submit_prepared(&self)
    }

    fn class(&self) -> StreamClass {
        StreamClass::Task
    }
}

impl DeviceChild for PreparedGroup {
    type Output = ();

    fn name(&self) -> String {
        self.name()
    }

    fn uses(&self) -> &[Use] {
        self.uses()
    }

    fn queue(self, stream: &Stream) -> Op<()> {
        stream.submit_group(Ok(self))
    }
}

impl<T: Pod, H: HostBuffer<T>> DeviceChild for Upload<T, H> {
    type Output = Self;

    fn name(&self) -> String {
        Kind::Upload.name().to_owned()
    }

    fn uses(&self) -> &[Use] {
        &[]
    }

    fn queue(self, stream: &Stream) -> Op<Self> {
        self.queue(stream)
    }

    fn salvage(self) -> Option<Self> {
        Some(self)
    }
}
