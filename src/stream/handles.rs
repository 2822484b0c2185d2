//! Handles to a stream that add something to each of their operations.

use std::sync::Arc;

use super::{Modifiers, Stream};
use crate::completion::Completion;
use crate::runtime::{Hold, Permit};

impl Stream {
    /// Another handle to this stream, whose operations keep `permit` until the device is done with
    /// them, whatever happens to their futures. [`Admission`](crate::Admission) has an example.
    #[must_use]
    pub fn with_permit(&self, permit: Permit) -> Self {
        self.amended(|modifiers| modifiers.add_permit(permit))
    }

    /// Another handle to this stream, whose operations record their [`Timing`](crate::Timing).
    /// That costs each of them two more events, and other handles nothing.
    ///
    /// See [`Timing`](crate::Timing) for an example.
    #[must_use]
    pub fn timed(&self) -> Self {
        self.amended(|modifiers| modifiers.is_timed = true)
    }

    /// Another handle to this stream, whose launches may complete together.
    ///
    /// Where eight or more of them are waiting in a row, up to 128 go to the driver as one cached
    /// graph, which runs small kernels several times as fast. Nothing is held back to fill a
    /// batch. Each launch keeps its own future, order and errors, but may resolve only when the
    /// last of its batch has finished: so no kernel may wait for the host to see an earlier one end.
    ///
    /// Launches that are timed, or wait for another stream, go alone. Until the device's cache is
    /// warm, making a graph holds up other work as [loading a module](crate::Module) does.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// use async_hip::{Out, Shape};
    ///
    /// let module = gpu.compile(r#"
    ///     __global__ void add(int* sum, size_t len, int amount) {
    ///         if (len > 0) atomicAdd(sum, amount);
    ///     }"#).await?;
    /// // SAFETY: `add` stays within `sum`, for any shape.
    /// let add = unsafe { module.kernel::<(Out<[i32]>, i32)>("add")? };
    ///
    /// let stream = gpu.stream().batched();
    /// let mut sum = stream.zeros(1).await?;
    /// for amount in 1..=1000 {
    ///     stream.launch(&add, Shape::new(1, 1), (&mut sum, amount)).detach()?;
    /// }
    /// assert_eq!(stream.download(&sum).await?, [500_500]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[must_use]
    pub fn batched(&self) -> Self {
        self.amended(|modifiers| modifiers.is_batched = true)
    }

    /// The permits and stated edges of a task that would share an operation with other tasks, unless it needs
    /// one of its own.
    #[inline]
    pub(crate) fn modifiers_for_sharing(&self) -> Option<(Option<&Hold>, &[Arc<Completion>])> {
        match &self.modifiers {
            _ if self.may_be_nested() => None,
            None => Some((None, &[])),
            Some(modifiers) => {
                (!modifiers.is_timed).then_some((modifiers.permits.as_ref(), &modifiers.after))
            }
        }
    }

    fn amended(&self, amend: impl FnOnce(&mut Modifiers)) -> Self {
        let mut modifiers = self.modifiers.as_deref().cloned().unwrap_or_default();
        amend(&mut modifiers);
        self.clone().with_modifiers(modifiers)
    }

    pub(crate) fn with_modifiers(mut self, modifiers: Modifiers) -> Self {
        self.modifiers = modifiers.shared();
        self
    }
}
