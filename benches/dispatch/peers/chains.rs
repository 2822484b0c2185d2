//! cuda-async running a chain of launches with one await, at its default settings.
//!
//! It leaves the context current on each thread that it uses. So it runs on a runtime of its own,
//! and nothing of it is dropped.

use std::sync::{Arc, LazyLock};

use cuda_async::device_operation::{DeviceOp, ExecutionContext, value, with_context};
use cuda_async::launch::AsyncKernelLaunchBuilder;
use cuda_async::scheduling_policies::SingleStream;
use cuda_core::{Context, Function, LaunchConfig};
use tokio::runtime::Runtime;

use crate::Result;
use crate::raw::RawLaunch;

/// A stream, and the kernels that a `RawLaunch` picks from.
pub struct Queue {
    stream: SingleStream,
    kernels: Arc<[Arc<Function>]>,
}

/// Runs a task on cuda-async's runtime, and blocks until it ends.
pub fn run<T: Send + 'static>(task: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Runtime::new().expect("its threads can be started"));
    // Outside the caller's task budget, which would never be renewed here.
    futures::executor::block_on(tokio::task::unconstrained(RUNTIME.spawn(task)))?
}

pub fn open(
    device: usize,
    image: Vec<u8>,
    names: Vec<String>,
    count: usize,
) -> Result<&'static [Queue]> {
    run(async move {
        let context = Context::new(device)?;
        let module = context.load_module_from_image(&image)?;
        let kernels = names
            .iter()
            .map(|name| Ok(Arc::new(module.load_function(name)?)));
        let kernels: Arc<[_]> = kernels.collect::<Result<_>>()?;
        let queues = (0..count).map(|_| {
            Ok(Queue {
                stream: SingleStream::new(&context)?,
                kernels: kernels.clone(),
            })
        });
        Ok(&*queues.collect::<Result<Vec<_>>>()?.leak())
    })
}

impl Queue {
    /// Awaits all that `submit` puts on the stream. That is what a chain of `then` does, for a
    /// length that is known only at run time.
    pub async fn complete(
        &self,
        submit: impl FnOnce(&ExecutionContext) -> Result<()> + Send,
    ) -> Result<()> {
        let chain = with_context(|context| value(submit(context)));
        chain.schedule(&self.stream)?.await?
    }

    /// # Safety
    ///
    /// The launch suits its kernel, and stays within its memory.
    pub unsafe fn launch(&self, context: &ExecutionContext, launch: &RawLaunch) -> Result<()> {
        let mut builder = AsyncKernelLaunchBuilder::new(self.kernels[launch.kernel].clone());
        for &argument in launch.arguments() {
            builder.push_scalar_arg(argument);
        }
        let config = LaunchConfig {
            grid_dim: launch.grid,
            block_dim: (launch.block, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the caller's promise.
        Ok(unsafe { builder.finalize_unchecked(config).execute(context) }?)
    }
}
