//! cudarc: the task launches, and a thread of tokio's blocking pool waits.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use super::{BareCounters, Launcher, Setup};
use crate::Result;
use crate::sequence::{BLOCK, Launch, Sums, family};

const ONE_BLOCK: LaunchConfig = LaunchConfig {
    grid_dim: (1, 1, 1),
    block_dim: (BLOCK, 1, 1),
    shared_mem_bytes: 0,
};

struct Cudarc {
    stream: Arc<CudaStream>,
    count: Vec<CudaFunction>,
    counters: BareCounters,
}

pub fn open(setup: &Setup) -> Result<Vec<impl Launcher + use<>>> {
    let context = CudaContext::new(setup.index)?;
    // The image may be PTX, which must end in a zero.
    let image = [&setup.image[..], &[0]].concat();
    let module = context.load_module(Ptx::from_binary(image))?;
    let launchers = setup.bare_counters()?.map(|counters| {
        Ok(Cudarc {
            stream: context.new_stream()?,
            count: family("count", |name| module.load_function(name))?,
            counters,
        })
    });
    launchers.collect()
}

impl Cudarc {
    fn submit(&self, launch: Launch) -> Result<()> {
        let (sum, len) = self.counters.memory.of(launch);
        let mut builder = self.stream.launch_builder(&self.count[launch.kernel]);
        builder.arg(&sum).arg(&len).arg(&launch.amount);
        // SAFETY: those are its parameters, and the counters are never freed.
        unsafe { builder.launch(ONE_BLOCK) }?;
        Ok(())
    }
}

impl Launcher for Cudarc {
    async fn launch(&self, launch: Launch) -> Result<()> {
        self.submit(launch)?;
        let stream = self.stream.clone();
        Ok(tokio::task::spawn_blocking(move || stream.synchronize()).await??)
    }

    async fn sums(&self) -> Result<Sums> {
        Ok(self.counters.read())
    }
}
