//! Arguments that are put together at run time.

use std::fmt;

use bytemuck::{NoUninit, Pod};
use smallvec::SmallVec;

use super::Function;
use super::Packer;
use super::types::{Passed, Role};
use crate::error::Result;
use crate::memory::{DeviceSlice, Region};
use crate::runtime::{ArgumentBytes, Mode};

/// The arguments of [`Stream::launch_untyped`](crate::Stream::launch_untyped).
///
/// Either list them one by one, or give them all [`packed`](Self::packed). The buffers that they
/// name are ordered and kept alive as for any launch. Listed arguments have their types checked as
/// a [`Param`](crate::Param)'s are, except that a pointer to bytes suits any pointer.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// # let stream = gpu.stream();
/// use async_hip::{Arguments, Shape};
///
/// let module = gpu.compile("__global__ void set(int* out, int value) { *out = value; }").await?;
/// let set = module.untyped_kernel("set")?;
/// let mut out = stream.zeros::<i32>(1).await?;
///
/// let arguments = Arguments::new().pointer_mut(&mut out).value(7_i32);
/// // SAFETY: one thread writes one `int`, and `out` has one.
/// unsafe { stream.launch_untyped(&set, Shape::new(1, 1), &arguments) }.await?;
/// assert_eq!(stream.download(&out).await?, [7]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Default)]
#[must_use]
pub struct Arguments<'a> {
    /// One after the other, with no padding, unless they came packed.
    bytes: ArgumentBytes,
    passed: SmallVec<[Passed; 8]>,
    is_packed: bool,
    /// A `Vec`, unlike a `SmallVec`, lets the borrows end before it is dropped.
    buffers: Vec<(&'a Region, Mode)>,
}

impl<'a> Arguments<'a> {
    /// No arguments yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// All the arguments, laid out as a C struct with the kernel's parameters as its fields.
    ///
    /// Name each buffer whose [address](DeviceSlice::as_device_ptr) is among them with
    /// [`reads`](Self::reads), [`writes`](Self::writes) or [`updates`](Self::updates).
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// use async_hip::{Arguments, Shape, bytemuck};
    ///
    /// let module = gpu.compile(r#"
    ///     __global__ void square(const int* from, int* into, int* calls) {
    ///         *into = *from * *from;
    ///         atomicAdd(calls, 1);
    ///     }"#).await?;
    /// let (square, one) = (module.untyped_kernel("square")?, Shape::new(1, 1));
    /// let (from, mut into) = (stream.upload([3_i32]).await?, stream.zeros::<i32>(1).await?);
    /// let calls = stream.zeros::<i32>(1).await?;
    ///
    /// let addresses = [&from, &into, &calls].map(|buffer| buffer.as_device_ptr());
    /// let packed = Arguments::packed(bytemuck::bytes_of(&addresses));
    /// let packed = packed.reads(&from).writes(&mut into).updates(&calls);
    /// // SAFETY: one thread uses one `int` of each buffer, as declared.
    /// unsafe { stream.launch_untyped(&square, one, &packed) }.await?;
    ///
    /// let listed = Arguments::new().pointer(&from).pointer_mut(&mut into).pointer_atomic(&calls);
    /// // SAFETY: these are the same arguments.
    /// unsafe { stream.launch_untyped(&square, one, &listed) }.await?;
    /// assert_eq!([stream.download(&into).await?, stream.download(&calls).await?], [[9], [2]]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn packed(bytes: &[u8]) -> Self {
        Self {
            bytes: bytes.into(),
            is_packed: true,
            ..Self::default()
        }
    }

    /// Adds a value.
    pub fn value<T: NoUninit>(self, value: T) -> Self {
        self.push(bytemuck::bytes_of(&value), Passed::new::<T>(Role::Value))
    }

    /// Adds a pointer, without a length, to elements that the kernel only reads.
    ///
    /// See [`packed`](Self::packed) for an example.
    pub fn pointer<T: Pod>(self, slice: &'a DeviceSlice<T>) -> Self {
        self.push_address(slice).reads(slice)
    }

    /// Adds a pointer, without a length, to elements that the kernel writes, and may read.
    pub fn pointer_mut<T: Pod>(self, slice: &'a mut DeviceSlice<T>) -> Self {
        self.push_address(slice).writes(slice)
    }

    /// Adds a pointer, without a length, to elements that the kernel changes only with atomics.
    ///
    /// See [`packed`](Self::packed) for an example.
    pub fn pointer_atomic<T: Pod>(self, slice: &'a DeviceSlice<T>) -> Self {
        self.push_address(slice).updates(slice)
    }

    /// Declares that the kernel reads `slice`, without adding an argument.
    ///
    /// See [`packed`](Self::packed) for an example.
    pub fn reads<T: Pod>(self, slice: &'a DeviceSlice<T>) -> Self {
        self.uses(slice, Mode::Read)
    }

    /// Declares that the kernel writes `slice`, and may read it, without adding an argument.
    ///
    /// See [`packed`](Self::packed) for an example.
    pub fn writes<T: Pod>(self, slice: &'a mut DeviceSlice<T>) -> Self {
        self.uses(slice, Mode::Modify)
    }

    /// Declares that the kernel changes `slice` with atomics, without adding an argument.
    ///
    /// See [`packed`](Self::packed) for an example.
    pub fn updates<T: Pod>(self, slice: &'a DeviceSlice<T>) -> Self {
        self.uses(slice, Mode::Update)
    }

    fn uses<T>(mut self, slice: &'a DeviceSlice<T>, mode: Mode) -> Self {
        self.buffers.push((slice.region(), mode));
        self
    }

    fn push_address<T: Pod>(self, slice: &DeviceSlice<T>) -> Self {
        self.push(
            &slice.region().address().to_ne_bytes(),
            Passed::new::<T>(Role::Pointer),
        )
    }

    fn push(mut self, value: &[u8], passed: Passed) -> Self {
        self.bytes.extend_from_slice(value);
        self.passed.push(passed);
        self
    }

    pub(super) fn pack(&self, function: &Function, packer: &mut Packer<'a>) -> Result<()> {
        if self.is_packed {
            packer.bytes = self.trim_packed(function)?;
        } else {
            function.check_parameters(&self.passed)?;
            let mut rest = &self.bytes[..];
            for passed in &self.passed {
                let value;
                (value, rest) = rest.split_at(passed.size);
                packer.value(value);
            }
        }
        for (region, mode) in &self.buffers {
            packer.declare(region, *mode)?;
        }
        Ok(())
    }

    /// The packed bytes, without the padding that ends a C struct.
    fn trim_packed(&self, function: &Function) -> Result<ArgumentBytes> {
        if !self.passed.is_empty() {
            let reason = "packed arguments cannot be followed by others".to_owned();
            return Err(function.signature_error(reason));
        }
        let (given, needed) = (self.bytes.len(), function.argument_bytes);
        // A struct is aligned as its strictest field, whose size is a multiple of that alignment.
        let alignments = function
            .parameters()
            .iter()
            .map(|p| 1 << p.size.max(1).trailing_zeros());
        let padded = needed.next_multiple_of(alignments.max().unwrap_or(1));
        if !(needed..=padded).contains(&given) {
            let reason = format!("its parameters take {needed} bytes, but {given} are given");
            return Err(function.signature_error(reason));
        }
        Ok(self.bytes[..needed].into())
    }
}

impl fmt::Debug for Arguments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arguments")
            .field("bytes", &self.bytes)
            .field("is_packed", &self.is_packed)
            .finish_non_exhaustive()
    }
}
