//! Calls of a routine, queued at once or checked now and queued later.

use std::sync::Arc;

use super::Routine;
use super::closure::{Body, Closure};
use super::handle::Code;
use super::task::Task;
use crate::completion::{Completion, Op};
use crate::device::Device;
use crate::error::Result;
use crate::kernel::{Dim3, LaunchShape, PreparedLaunch, Signature, writes_nothing};
use crate::memory::Use;
use crate::runtime::{Command, HostStepKind, Mode, Request};
use crate::stream::Stream;
use crate::trace;

/// A call that has passed every check, and borrows nothing.
pub(crate) struct PreparedCall(Kind);

enum Kind {
    Kernel(PreparedLaunch),
    Closure(Body, Vec<Use>, Arc<str>),
    /// A closure whose shape has no blocks.
    Nothing,
}

impl PreparedCall {
    fn of_closure<S: Signature>(
        closure: &Closure<S>,
        device: &Device,
        shape: impl LaunchShape,
        arguments: S::Args<'_>,
    ) -> Result<Self> {
        let (body, uses) = closure.bind(arguments)?;
        check_owns(device, &uses)?;
        // A kernel would run nothing, and the result must not depend on the choice.
        if !has_no_blocks(shape) {
            return Ok(Self(Kind::Closure(body, uses, closure.routine.clone())));
        }
        if (uses.iter()).any(|used| used.mode == Mode::Overwrite && used.region.bytes() > 0) {
            return Err(writes_nothing(&closure.routine));
        }
        Ok(Self(Kind::Nothing))
    }

    pub(crate) fn name(&self) -> String {
        match &self.0 {
            Kind::Kernel(launch) => launch.kernel.name().to_owned(),
            Kind::Closure(.., routine) => routine.to_string(),
            Kind::Nothing => trace::Kind::Closure.name().to_owned(),
        }
    }

    /// The memory that it will use.
    pub(crate) fn uses(&self) -> &[Use] {
        match &self.0 {
            Kind::Kernel(launch) => &launch.uses,
            Kind::Closure(_, uses, _) => uses,
            Kind::Nothing => &[],
        }
    }

    /// Whether it will run a closure, for which its stream stands still.
    pub(crate) fn is_on_host(&self) -> bool {
        matches!(self.0, Kind::Closure(..))
    }
}

impl<S: Signature> Routine<S> {
    /// Chooses the implementation for `device`, and checks a call of it.
    pub(crate) fn prepare<'a>(
        &'a self,
        device: &Device,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Result<PreparedCall> {
        match self.code_for(device)? {
            Code::Kernel(kernel) => {
                let launch = PreparedLaunch::typed(kernel, shape, arguments)?;
                Ok(PreparedCall(Kind::Kernel(launch)))
            }
            Code::Closure(closure) => PreparedCall::of_closure(closure, device, shape, arguments),
        }
    }
}

impl Stream {
    /// Queues the routine's first kernel that is on this stream's device, or else its first
    /// closure. `shape` and `arguments` are as for [`launch`](Self::launch), and a shape with no
    /// blocks runs neither.
    ///
    /// # Errors
    ///
    /// [`NoImplementation`](crate::Error::NoImplementation), and those of
    /// [`launch`](Self::launch). From a closure also [`ClosureFailed`](crate::Error::ClosureFailed),
    /// [`ClosurePanicked`](crate::Error::ClosurePanicked), [`OutOfMemory`](crate::Error::OutOfMemory)
    /// for its copies, and [`Overlap`](crate::Error::Overlap) even between two
    /// [`Atomic`](crate::Atomic) slices.
    ///
    /// # Cancelling
    ///
    /// Dropping the future detaches the call. [`Op::abort`] withdraws a closure until it is next on
    /// the stream. Nothing stops one that is running: if the device fails meanwhile, the
    /// future resolves and the closure keeps its memory until it returns.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// use async_hip::{Out, Routine};
    ///
    /// let sort = Routine::<(Out<[u32]>,)>::new("sort").with_closure("rust", |(data,)| {
    ///     data.sort_unstable();
    ///     Ok(())
    /// });
    /// let mut data = stream.upload(vec![3, 1, 2]).await?;
    /// stream.call(&sort, data.len(), (&mut data,)).detach()?;
    /// assert_eq!(stream.download(&data).await?, [1, 2, 3]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn call<'a, S: Signature>(
        &self,
        routine: &'a Routine<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Op<()> {
        self.attempt(|| match routine.code_for(self.device())? {
            Code::Kernel(kernel) => Ok(self.launch(kernel, shape, arguments)),
            Code::Closure(closure) => {
                let call = PreparedCall::of_closure(closure, self.device(), shape, arguments)?;
                Ok(self.call_prepared(call))
            }
        })
    }

    pub(crate) fn call_prepared(&self, call: PreparedCall) -> Op<()> {
        match call.0 {
            Kind::Kernel(launch) => self.launch_prepared(&launch),
            Kind::Closure(body, uses, name) => {
                self.op(self.enqueue_closure(body, &uses, &name), ())
            }
            Kind::Nothing => self.no_op(),
        }
    }

    fn enqueue_closure(&self, body: Body, uses: &[Use], name: &str) -> Result<Arc<Completion>> {
        // It may have been prepared for another device.
        check_owns(self.device(), uses)?;
        let mut request = Request::default();
        uses.iter().for_each(|u| u.declare(&mut request));
        let task = Task::new(self.device().clone(), body, uses);
        // SAFETY: the uses are on this device and declared, and `bind` has refused overlaps.
        let start = move |step| unsafe { task.start(step) };
        let (description, name) = (trace::Kind::Closure.into(), Some(name.to_owned()));
        self.enqueue(
            request,
            Command::host(HostStepKind::Closure, description, name, start),
        )
    }
}

fn check_owns(device: &Device, uses: &[Use]) -> Result<()> {
    let mut owners = uses.iter().map(|u| u.region.engine());
    owners.try_for_each(|owner| device.engine().check_owns("buffer", owner))
}

fn has_no_blocks(shape: impl LaunchShape) -> bool {
    let shape = shape.resolve(|_| Dim3::from(u32::MAX));
    shape.is_ok_and(|shape| !shape.has_blocks())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;
    use crate::kernel::{Atomic, In};

    type Sum = Routine<(In<[u32]>, Atomic<[u32]>)>;

    fn sum() -> Sum {
        Sum::new("sum").with_closure("rust", |(from, total)| {
            total[0] += from.iter().sum::<u32>();
            Ok(())
        })
    }

    #[tokio::test]
    async fn a_prepared_closure_outlives_its_routine_and_buffers() -> Result<()> {
        let cpu = Device::open("cpu:40").await?;
        let stream = cpu.stream();
        let (from, total) = (stream.upload(vec![1, 2]).await?, stream.zeros(1).await?);
        let call = sum().prepare(&cpu, 2, (&from, &total))?;
        drop(from);
        assert!(call.is_on_host());
        let modes = call.uses().iter().map(|u| u.mode);
        assert!(modes.eq([Mode::Read, Mode::Modify]));
        assert_eq!(stream.download(&total).await?, [0]);

        let queue = tokio::spawn(async move { cpu.stream().call_prepared(call).await });
        queue.await.unwrap()?;
        assert_eq!(stream.download(&total).await?, [3]);
        Ok(())
    }

    #[tokio::test]
    async fn a_prepared_closure_is_refused_on_another_device() -> Result<()> {
        let (cpu, other) = (Device::open("cpu:40").await?, Device::open("cpu:41").await?);
        let stream = cpu.stream();
        let (from, total) = (stream.zeros(1).await?, stream.zeros(1).await?);
        let call = sum().prepare(&cpu, 1, (&from, &total))?;
        let refused = other.stream().call_prepared(call).detach();
        assert!(matches!(refused, Err(Error::WrongDevice { .. })));
        Ok(())
    }
}
