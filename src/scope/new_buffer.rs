//! Buffers that a scope fills, and that can be used at once.

use bytemuck::Pod;

use super::handle::Scope;
use crate::error::{Error, Result};
use crate::memory::{Buffer, HostBuffer};

impl<E> Scope<'_, E> {
    /// Like [`Stream::enqueue_zeros`](crate::Stream::enqueue_zeros), with the fill as a
    /// [device child](Self#device-children). See [`enqueue_upload`](Self::enqueue_upload) for an
    /// example.
    ///
    /// # Errors
    ///
    /// As there. A refusal fails the scope too, and the scope's future returns a later failure.
    #[track_caller]
    pub fn enqueue_zeros<T: Pod + Send>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.or_refuse(self.device().scratch(len))?;
        self.fill(&mut buffer, T::zeroed()).detach()?;
        Ok(buffer)
    }

    /// Like [`Stream::enqueue_upload`](crate::Stream::enqueue_upload), with the copy as a
    /// [device child](Self#device-children). For memory that needs no contents, call
    /// [`scratch`](crate::Device::scratch) on the scope's [`device`](Self::device).
    ///
    /// # Errors
    ///
    /// As there. A refusal fails the scope too, and the scope's future returns a later failure.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let padded = gpu.scope(async |s| {
    ///     let (tokens, mut padded) = (s.enqueue_upload([5, 6])?, s.enqueue_zeros(4)?);
    ///     s.copy(&mut padded.slice_mut(..2)?, &tokens);
    ///     s.download(&padded).await
    /// }).await?;
    /// assert_eq!(padded, [5, 6, 0, 0]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn enqueue_upload<T: Pod, H: HostBuffer<T>>(&self, host: H) -> Result<Buffer<T>> {
        let (mut buffer, host) = self.or_refuse(self.device().scratch_for(host))?;
        self.upload_into(&mut buffer, host).detach()?;
        Ok(buffer)
    }

    /// Fails the scope if the allocation has failed. Only the caller's error keeps an upload's data.
    fn or_refuse<T>(&self, allocated: Result<T>) -> Result<T> {
        allocated.inspect_err(|error| drop(self.refuse::<(), Error>(error.clone().without_data())))
    }
}
