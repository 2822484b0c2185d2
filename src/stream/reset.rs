//! Giving a module's variables their first values again.

use std::sync::Arc;

use super::Stream;
use crate::backend::{Direction, InitialValue, RawCopy, abandoned};
use crate::completion::Op;
use crate::device::CHUNK;
use crate::error::Result;
use crate::kernel::Module;
use crate::runtime::{BlockingStream, Command, HostStep, HostStepKind, Mode};
use crate::trace::Kind;

impl Stream {
    /// Gives all of a module's variables the values that they had when it was loaded: `__device__`
    /// and `__constant__` ones, and the `static` ones in its functions.
    ///
    /// Like any other write, it is ordered with the launches and copies that use them, and clears
    /// their [poison](crate::Error::Poisoned). Upload again what the host had put in them.
    ///
    /// # Errors
    ///
    /// [Those of every operation](Self#errors), and [`InvalidModule`](crate::Error::InvalidModule)
    /// for an AMD code object from another compiler that hides a `static` variable from the runtime.
    /// Load that one again instead.
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// let module = gpu.compile("__device__ int limit = 4;").await?;
    /// let mut limit = module.global::<i32>("limit")?;
    /// stream.fill(&mut limit, 10).await?;
    /// stream.reset_globals(&module).await?;
    /// assert_eq!(stream.download(&limit).await?, [4]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn reset_globals(&self, module: &Module) -> Op<()> {
        Op::attempt(|| {
            let memory = module.memory();
            self.queue.engine().check_owns("module", memory.engine())?;
            let values = Arc::clone(module.initial_values()?);
            let description = Kind::Upload.moving(values.iter().map(|value| value.bytes).sum());
            let request = self.request_for(memory, Mode::Overwrite)?;
            let device = self.device.clone();
            let start = move |step: HostStep| {
                device.0.staging.workers.run(move || {
                    // SAFETY: the module is loaded on this device, and its memory is declared.
                    let result = unsafe { write(&step.stream(), &values) };
                    step.finish(result);
                });
            };
            let command = Command::host(HostStepKind::Library, description, None, start);
            Ok(Op::new(self.enqueue(request, command), ()))
        })
    }
}

/// # Safety
///
/// The values' addresses are valid on the stream's device, and nothing else uses them.
unsafe fn write(stream: &BlockingStream, values: &Arc<[InitialValue]>) -> Result<()> {
    let zeroed = values.iter().filter(|value| value.contents.is_none());
    let zeros = vec![
        0;
        zeroed
            .map(|value| value.bytes)
            .max()
            .unwrap_or(0)
            .min(CHUNK)
    ];
    for value in values.iter() {
        for start in (0..value.bytes).step_by(CHUNK) {
            let bytes = CHUNK.min(value.bytes - start);
            let from: &[u8] = match &value.contents {
                Some(contents) => &contents[start..][..bytes],
                None => &zeros[..bytes],
            };
            let copy = RawCopy {
                direction: Direction::HostToDevice,
                from: from.as_ptr().expose_provenance(),
                to: value.address + start,
                bytes,
            };
            // SAFETY: the caller's promise, and `from` outlives the copy.
            if let Err(error) = unsafe { stream.copy(copy) } {
                if abandoned::is_in_use(copy.from..copy.from + bytes) {
                    std::mem::forget((zeros, values.clone()));
                }
                return Err(error);
            }
        }
    }
    Ok(())
}
