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
    /// The values, one after the other and with no padding, unless they came packed.
    bytes: ArgumentBytes,
    passed: SmallVec<[Passed; 8]>,
    is_packed: bool,
    /// A `Vec`, unlike a `SmallVec`, lets the borrows end before it is dropped.
    buffers: Vec<Declared<'a>>,
}

struct Declared<'a> {
    region: &'a Region,
    mode: Mode,
    /// Otherwise the user has taken its address.
    is_argument: bool,
}

impl<'a> Arguments<'a> {
    /// No arguments yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// All the arguments, laid out as a C struct with the kernel's parameters as its fields.
    ///
    /// Name each buffer whose [address](DeviceSlice::as_device_ptr) is among them with
    /// [`reads`](Self::reads), [`writes`](Self::writes), [`overwrites`](Self::overwrites) or
    /// [`updates`](Self::updates).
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
    pub fn value<T: NoUninit>(mut self, value: T) -> Self {
        self.bytes.extend_from_slice(bytemuck::bytes_of(&value));
        self.passed.push(Passed::new::<T>(Role::Value));
        self
    }

    /// Adds a pointer, without a length, to elements that the kernel only reads.
    ///
    /// See [`packed`](Self::packed) for an example.
    pub fn pointer<T: Pod>(self, slice: &'a DeviceSlice<T>) -> Self {
        self.push_pointer(slice, Mode::Read)
    }

    /// Adds a pointer, without a length, to elements that the kernel writes, and may read.
    pub fn pointer_mut<T: Pod>(self, slice: &'a mut DeviceSlice<T>) -> Self {
        self.push_pointer(slice, Mode::Modify)
    }

    /// Adds a pointer, without a length, to elements that the kernel treats as a
    /// [`WriteOnly`](crate::WriteOnly): it writes them all, and reads none first.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// use async_hip::{Arguments, Shape};
    ///
    /// let module = gpu.compile("__global__ void seven(int* out) { *out = 7; }").await?;
    /// let (seven, mut out) = (module.untyped_kernel("seven")?, gpu.scratch::<i32>(1)?);
    /// let arguments = Arguments::new().pointer_write_only(&mut out);
    /// // SAFETY: one thread writes the one `int` of `out`.
    /// unsafe { stream.launch_untyped(&seven, Shape::new(1, 1), &arguments) }.await?;
    /// assert_eq!(stream.download(&out).await?, [7]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn pointer_write_only<T: Pod>(self, slice: &'a mut DeviceSlice<T>) -> Self {
        self.push_pointer(slice, Mode::Overwrite)
    }

    /// Adds a pointer, without a length, to elements that the kernel changes only with atomics.
    ///
    /// See [`packed`](Self::packed) for an example.
    pub fn pointer_atomic<T: Pod>(self, slice: &'a DeviceSlice<T>) -> Self {
        self.push_pointer(slice, Mode::Update)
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

    /// Declares that the kernel treats `slice` as a [`WriteOnly`](crate::WriteOnly), without adding
    /// an argument.
    ///
    /// See [`packed`](Self::packed) for an example of such declarations.
    pub fn overwrites<T: Pod>(self, slice: &'a mut DeviceSlice<T>) -> Self {
        self.uses(slice, Mode::Overwrite)
    }

    /// Declares that the kernel changes `slice` with atomics, without adding an argument.
    ///
    /// See [`packed`](Self::packed) for an example.
    pub fn updates<T: Pod>(self, slice: &'a DeviceSlice<T>) -> Self {
        self.uses(slice, Mode::Update)
    }

    fn uses<T>(self, slice: &'a DeviceSlice<T>, mode: Mode) -> Self {
        self.declare(slice.region(), mode, false)
    }

    fn push_pointer<T: Pod>(mut self, slice: &'a DeviceSlice<T>, mode: Mode) -> Self {
        self.passed.push(Passed::new::<T>(Role::Pointer));
        self.declare(slice.region(), mode, true)
    }

    fn declare(mut self, region: &'a Region, mode: Mode, is_argument: bool) -> Self {
        self.buffers.push(Declared {
            region,
            mode,
            is_argument,
        });
        self
    }

    pub(super) fn pack(&self, function: &Function, packer: &mut Packer<'a>) -> Result<()> {
        if self.is_packed {
            packer.bytes = self.trim_packed(function)?.into();
        } else {
            function.check_parameters(&self.passed)?;
            self.pack_listed(packer);
        }
        for buffer in &self.buffers {
            // Even beside a pointer argument, a value may hold an address within the buffer.
            buffer.region.check_address_not_missed()?;
            packer.declare(buffer.region, buffer.mode)?;
        }
        Ok(())
    }

    fn pack_listed(&self, packer: &mut Packer<'a>) {
        let mut pointers = self.buffers.iter().filter(|buffer| buffer.is_argument);
        let mut values = &self.bytes[..];
        for passed in &self.passed {
            if passed.role == Role::Pointer {
                packer.pointer(pointers.next().expect("each has its buffer").region);
            } else {
                let value;
                (value, values) = values.split_at(passed.size);
                packer.value(value);
            }
        }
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
