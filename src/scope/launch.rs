//! A launch as a device child.
//!
//! Most launches are queued during the call. They only borrow their kernel and buffers, which
//! saves an allocation, and updates of reference counts that the reactor also writes.

use super::child::Child;
use super::device_child::DeviceCall;
use super::handle::Scope;
use super::stream_pool::StreamClass;
use crate::backend::Geometry;
use crate::completion::Op;
use crate::error::Result;
use crate::kernel::{Packer, PreparedLaunch, Shape, UntypedKernel};
use crate::memory::{Region, Use};
use crate::runtime::{Access, Mode, PackedArguments, Request};
use crate::stream::Stream;

impl<E> Scope<'_, E> {
    /// `prepare` checks the launch and packs its arguments.
    #[track_caller]
    pub(super) fn add_launch<'a>(
        &self,
        kernel: &'a UntypedKernel,
        prepare: impl FnOnce(&mut Packer<'a>) -> Result<Shape>,
    ) -> Child<()> {
        let mut packer = Packer::listing(&kernel.function);
        let geometry = match prepare(&mut packer) {
            Ok(shape) => kernel.function.geometry(&shape),
            Err(error) => return self.refuse(error),
        };
        let regions = packer.listed.get_or_insert_default();
        match geometry {
            Some(_) => kernel
                .function
                .globals()
                .for_each(|used| regions.push(used)),
            None => regions.clear(),
        }
        self.add_device_call(BorrowedLaunch {
            kernel,
            geometry,
            arguments: &mut packer.bytes,
            regions,
        })
    }
}

/// Like a [`PreparedLaunch`], but it owns nothing.
struct BorrowedLaunch<'a> {
    kernel: &'a UntypedKernel,
    geometry: Option<Geometry>,
    arguments: &'a mut PackedArguments,
    regions: &'a [(&'a Region, Mode)],
}

impl<'a> BorrowedLaunch<'a> {
    /// Empty regions are not tracked.
    fn tracked(&self) -> impl Iterator<Item = &'a (&'a Region, Mode)> + use<'a> {
        self.regions.iter().filter(|(region, _)| region.bytes() > 0)
    }
}

impl DeviceCall for BorrowedLaunch<'_> {
    type Kept = PreparedLaunch;

    fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        self.tracked().map(|(region, mode)| region.access(*mode))
    }

    fn stream_class(&self) -> StreamClass {
        StreamClass::Device
    }

    fn queue_now(self, stream: &Stream) -> Op<()> {
        let function = &self.kernel.function;
        if let Err(error) = (stream.device().engine()).check_owns("kernel", function.engine()) {
            return stream.op(Err(error), ());
        }
        let mut request = Request::default();
        for (region, mode) in self.tracked() {
            region.declare_checked(*mode, &mut request);
        }
        let queued = stream.enqueue_packed(&mut request, function, self.geometry, self.arguments);
        stream.op(queued, ())
    }

    fn keep(self) -> PreparedLaunch {
        let uses = self.regions.iter();
        PreparedLaunch {
            kernel: self.kernel.clone(),
            geometry: self.geometry,
            arguments: std::mem::take(self.arguments),
            uses: uses.map(|(region, mode)| Use::new(region, *mode)).collect(),
        }
    }
}
