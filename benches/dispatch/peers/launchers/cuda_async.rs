//! NVIDIA's cuda-async. Its settings come from the process's environment.

use std::sync::Arc;

use cuda_async::device_operation::DeviceOp;
use cuda_async::launch::{AsyncKernelLaunch, AsyncKernelLaunchBuilder};
use cuda_async::scheduling_policies::SingleStream;
use cuda_core::{Context, Function, LaunchConfig};

use super::{BareCounters, Launcher, Setup};
use crate::Result;
use crate::sequence::{BLOCK, Launch, Sums, family};

const ONE_BLOCK: LaunchConfig = LaunchConfig {
    grid_dim: (1, 1, 1),
    block_dim: (BLOCK, 1, 1),
    shared_mem_bytes: 0,
};

struct CudaAsync {
    stream: SingleStream,
    count: Vec<Arc<Function>>,
    counters: BareCounters,
    yields: bool,
}

pub fn open(setup: &Setup, yields: bool) -> Result<Vec<impl Launcher + use<>>> {
    let context = Context::new(setup.index)?;
    let module = context.load_module_from_image(&setup.image)?;
    let launchers = setup.bare_counters()?.map(|counters| {
        Ok(CudaAsync {
            stream: SingleStream::new(&context)?,
            count: family("count", |name| module.load_function(name).map(Arc::new))?,
            counters,
            yields,
        })
    });
    launchers.collect()
}

impl CudaAsync {
    fn prepare(&self, launch: Launch) -> AsyncKernelLaunch<'static> {
        let (sum, len) = self.counters.memory.of(launch);
        let mut builder = AsyncKernelLaunchBuilder::new(self.count[launch.kernel].clone());
        builder.push_args((sum, len, launch.amount));
        // SAFETY: those are its parameters, and the counters are never freed.
        unsafe { builder.finalize_unchecked(ONE_BLOCK) }
    }
}

impl Launcher for CudaAsync {
    async fn launch(&self, launch: Launch) -> Result<()> {
        let launch = self.prepare(launch).schedule(&self.stream)?;
        launch.await?;
        if self.yields {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn sums(&self) -> Result<Sums> {
        Ok(self.counters.read())
    }
}
