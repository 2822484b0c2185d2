//! A module's variables.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::loaded::ModuleRef;
use crate::error::{Error, Result};
use crate::memory::{DeviceSlice, Region, byte_len};

/// A `__device__` or `__constant__` variable. It dereferences to [`DeviceSlice`], so it is read
/// and written like any buffer, in order with the module's launches.
///
/// A launch counts as changing each `__device__` variable that its kernel can reach, and each
/// `static` one in its functions. So launches that share one run one at a time, also on different
/// streams. If one of them fails, those variables are poisoned: reads of them and kernels that
/// reach them fail, until the host overwrites them or calls
/// [`reset_globals`](crate::Stream::reset_globals). Launches only read `const` and `__constant__`
/// variables, and never poison them.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// # let stream = gpu.stream();
/// let module = gpu.compile("__device__ int limit = 4;").await?;
/// let mut limit = module.global::<i32>("limit")?;
/// assert_eq!(stream.download(&limit).await?, [4]);
/// stream.upload_into(&mut limit, [10]).await?;
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct Global<T> {
    region: Region,
    _module: ModuleRef,
    element: PhantomData<T>,
}

impl<T: Pod> Global<T> {
    pub(super) fn new(name: &str, region: Region, module: ModuleRef) -> Result<Self> {
        let (bytes, size) = (region.bytes(), byte_len::<T>(1)?);
        let element = std::any::type_name::<T>();
        let reason = if !bytes.is_multiple_of(size) {
            format!("its {bytes} bytes are no whole number of `{element}`, which has {size}")
        } else if !region.address().is_multiple_of(align_of::<T>()) {
            format!("it is not aligned for `{element}`")
        } else {
            return Ok(Self {
                region,
                _module: module,
                element: PhantomData,
            });
        };
        let name = name.to_owned();
        Err(Error::Signature { name, reason })
    }
}

impl<T> Deref for Global<T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        DeviceSlice::of(&self.region)
    }
}

impl<T> DerefMut for Global<T> {
    fn deref_mut(&mut self) -> &mut DeviceSlice<T> {
        DeviceSlice::of_mut(&mut self.region)
    }
}

crate::memory::as_device_slice!(mut Global<T>);

impl<T: Pod> fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Global").field(&&**self).finish()
    }
}
