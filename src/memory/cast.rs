//! The same bytes as another type of element.

use std::any::type_name;

use bytemuck::Pod;

use super::{Buffer, DeviceSlice, byte_len};
use crate::error::{Error, Result};

impl<T: Pod> DeviceSlice<T> {
    /// Borrows the same bytes as elements of `U`, for reading. No value is converted or copied.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidCast`] unless the slice holds a whole number of `U`, and starts at an address
    /// that is aligned for `U`. The start of a buffer that the library allocated always is.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let mut bytes = stream.enqueue_zeros::<u8>(8)?;
    /// stream.fill(bytes.cast_mut::<f32>()?, 1.0).detach()?;
    /// assert_eq!(stream.download(bytes.cast::<u32>()?).await?, [1_f32.to_bits(); 2]);
    /// assert!(bytes.slice(1..5)?.cast::<u32>().is_err());
    ///
    /// let pairs = bytes.into_cast::<[f32; 2]>()?;
    /// assert_eq!(stream.download(&pairs).await?, [[1.0, 1.0]]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn cast<U: Pod>(&self) -> Result<&DeviceSlice<U>> {
        self.check_cast::<U>()?;
        Ok(DeviceSlice::of(self.region()))
    }

    /// Borrows the same bytes as elements of `U`, for writing. See [`cast`](Self::cast) for an
    /// example.
    ///
    /// # Errors
    ///
    /// As for [`cast`](Self::cast).
    pub fn cast_mut<U: Pod>(&mut self) -> Result<&mut DeviceSlice<U>> {
        self.check_cast::<U>()?;
        Ok(self.retype_mut())
    }

    fn check_cast<U>(&self) -> Result<()> {
        let (bytes, size, align) = (self.size_in_bytes(), byte_len::<U>(1)?, align_of::<U>());
        // Memory that has yet to come counts from zero, and will be aligned for anything.
        let reason = if !self.region().address().is_multiple_of(align) {
            format!("the slice does not start at a multiple of {align} bytes")
        } else if !bytes.is_multiple_of(size) {
            format!("its {bytes} bytes are no multiple of {size}")
        } else {
            return Ok(());
        };
        let (from, into) = (type_name::<T>(), type_name::<U>());
        Err(Error::InvalidCast { from, into, reason })
    }
}

impl<T: Pod> Buffer<T> {
    /// Turns it into a buffer of `U` with the same bytes. See [`DeviceSlice::cast`] for an example.
    ///
    /// # Errors
    ///
    /// As for [`DeviceSlice::cast`]. The buffer is dropped then.
    pub fn into_cast<U: Pod>(self) -> Result<Buffer<U>> {
        self.check_cast::<U>()?;
        Ok(self.retype())
    }
}
