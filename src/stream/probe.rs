//! A health check that runs a kernel.

use std::sync::Arc;

use crate::compile::Source;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::kernel::{Kernel, Out, Shape};
use crate::runtime::Hold;

type Probe = Kernel<(Out<[u32]>, u32)>;

const CHALLENGE: u32 = 0x5eed_cafe;

impl Device {
    /// Runs a tiny kernel on a stream of its own, and checks the answer. Put a time-out around it:
    /// a device that hangs reports no error.
    ///
    /// The first call compiles and loads that kernel, so make it at start-up. See [`Module`](crate::Module).
    ///
    /// # Errors
    ///
    /// Whatever keeps the device from working, such as [`Error::DeviceFault`].
    ///
    /// # Cancelling
    ///
    /// Dropping the future stops it after the step that is under way.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// assert!(gpu.probe().await.is_ok());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub async fn probe(&self) -> Result<()> {
        self.0.group.check_open()?;
        let kernel = self.0.probe.get_or_try_init(|| self.load_probe()).await?;
        let kernel: &Probe = kernel.downcast_ref().expect("only `load_probe` sets it");

        let stream = self.stream();
        let mut answer = stream.zeros(1).await?;
        let launch = stream.launch(kernel, Shape::new(1, 1), (&mut answer, CHALLENGE));
        let answer = stream.download(&answer);
        launch.await?;
        if answer.await? != [!CHALLENGE] {
            return Err(Error::DeviceFault {
                device: self.id().to_string(),
                reason: "the probe kernel gave a wrong answer".to_owned(),
                kernels: Vec::new(),
            });
        }
        Ok(())
    }

    async fn load_probe(&self) -> Result<Hold> {
        let source = Source::new(include_str!("../../kernels/probe.hip")).named("probe.hip");
        let module = self.compile(source).await?;
        // SAFETY: it is launched with one thread, which checks the length.
        let kernel: Probe = unsafe { module.kernel("probe") }?;
        Ok(Arc::new(kernel))
    }
}
