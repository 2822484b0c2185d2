use async_hip::bytemuck::Pod;
use async_hip::{
    Arguments, DeviceSlice, Enqueue, Kernel, LaunchShape, Result, Signature, UntypedKernel,
};

struct Mine;

impl Enqueue for Mine {
    fn enqueue_launch<'a, S: Signature>(
        &mut self,
        _: &'a Kernel<S>,
        _: impl LaunchShape,
        _: S::Args<'a>,
    ) -> Result<()> {
        Ok(())
    }

    unsafe fn enqueue_launch_untyped<'a>(
        &mut self,
        _: &'a UntypedKernel,
        _: impl LaunchShape,
        _: &Arguments<'a>,
    ) -> Result<()> {
        Ok(())
    }

    fn enqueue_copy<T: Pod>(&mut self, _: &mut DeviceSlice<T>, _: &DeviceSlice<T>) -> Result<()> {
        Ok(())
    }

    fn enqueue_fill<T: Pod + Send>(&mut self, _: &mut DeviceSlice<T>, _: T) -> Result<()> {
        Ok(())
    }
}

fn main() {}
