//! The kinds of slice that a signature can have.

use std::convert::Infallible;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::signature::{BorrowArg, Described, Param};
use super::types::{Passed, Role};
use super::{Gatherer, Lender, Packer};
use crate::error::Result;
use crate::memory::{DeviceSlice, Use};
use crate::runtime::Mode;

/// In a [`Signature`](crate::Signature), a slice that a launch may leave out: an [`In`], [`Out`],
/// [`WriteOnly`] or [`Atomic`]. The launch takes an `Option`. For `None`, the kernel gets a null
/// pointer and a length of 0. An empty slice may have a null pointer too.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// # let stream = gpu.stream();
/// use async_hip::{In, Optional, Out};
///
/// let module = gpu.compile(r#"
///     __global__ void scale(int* data, size_t len, const int* bias, size_t bias_len) {
///         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < len) data[i] = 10 * data[i] + (i < bias_len ? bias[i] : 0);
///     }"#).await?;
/// // SAFETY: `scale` stays within both slices, for any shape.
/// let scale = unsafe { module.kernel::<(Out<[i32]>, Optional<In<[i32]>>)>("scale")? };
///
/// let (mut data, bias) = (stream.enqueue_upload([1, 2])?, stream.enqueue_upload([3, 4])?);
/// stream.launch(&scale, 2, (&mut data, Some(&bias))).detach()?;
/// stream.launch(&scale, 2, (&mut data, None)).detach()?;
/// assert_eq!(stream.download(&data).await?, [130, 240]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
// `Option` itself cannot be a `Param`: coherence must allow for its being `NoUninit` one day.
#[derive(Debug)]
pub struct Optional<P>(Infallible, PhantomData<P>);

macro_rules! slice_param {
    (
        $(#[$doc:meta])* $name:ident,
        kernel: $mode:ident $as_slice:ident $($mutability:ident)?,
        closure: $host_mode:ident $lend:ident $($host_mutability:ident)?
    ) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<T: ?Sized>(Infallible, PhantomData<T>);

        impl<T: Pod> Described for $name<[T]> {
            type Value = ();

            fn describe(passed: &mut Vec<Passed>) {
                passed.push(Passed::new::<T>(Role::Slice));
                passed.push(Passed::new::<usize>(Role::Length));
            }
        }

        impl<T: Pod> Param for $name<[T]> {
            type Arg<'a> = &'a $($mutability)? DeviceSlice<T>;
            type HostArg<'a> = &'a $($host_mutability)? [T];

            #[inline(always)]
            fn pack<'a>(argument: Self::Arg<'a>, packer: &mut Packer<'a>) -> Result<()> {
                packer.slice(argument, Mode::$mode)
            }

            fn gather(argument: Self::Arg<'_>, gatherer: &mut Gatherer) {
                gatherer.0.push(Use::new(argument.region(), Mode::$host_mode));
            }

            fn lend<'a>((): (), lender: &mut Lender<'a>) -> Self::HostArg<'a> {
                lender.$lend()
            }
        }

        slice_param!(@borrow $name $as_slice);

        impl<T: Pod> Described for Optional<$name<[T]>> {
            /// Whether the slice is there.
            type Value = bool;

            fn describe(passed: &mut Vec<Passed>) {
                $name::<[T]>::describe(passed);
            }
        }

        impl<T: Pod> Param for Optional<$name<[T]>> {
            type Arg<'a> = Option<&'a $($mutability)? DeviceSlice<T>>;
            type HostArg<'a> = Option<&'a $($host_mutability)? [T]>;

            #[inline(always)]
            fn pack<'a>(argument: Self::Arg<'a>, packer: &mut Packer<'a>) -> Result<()> {
                let Some(slice) = argument else {
                    packer.absent_slice();
                    return Ok(());
                };
                $name::<[T]>::pack(slice, packer)
            }

            fn gather(argument: Self::Arg<'_>, gatherer: &mut Gatherer) -> bool {
                argument.map(|slice| $name::<[T]>::gather(slice, gatherer)).is_some()
            }

            fn lend<'a>(is_present: bool, lender: &mut Lender<'a>) -> Self::HostArg<'a> {
                is_present.then(|| lender.$lend())
            }
        }

        impl<T: Pod, A: BorrowArg<$name<[T]>>> BorrowArg<Optional<$name<[T]>>> for Option<A> {
            fn borrow_arg(&mut self) -> Option<&$($mutability)? DeviceSlice<T>> {
                self.as_mut().map(A::borrow_arg)
            }
        }
    };
    (@borrow $name:ident AsRef) => {
        impl<T: Pod, A: AsRef<DeviceSlice<T>>> BorrowArg<$name<[T]>> for A {
            fn borrow_arg(&mut self) -> &DeviceSlice<T> {
                A::as_ref(self)
            }
        }
    };
    (@borrow $name:ident AsMut) => {
        impl<T: Pod, A: AsMut<DeviceSlice<T>>> BorrowArg<$name<[T]>> for A {
            fn borrow_arg(&mut self) -> &mut DeviceSlice<T> {
                A::as_mut(self)
            }
        }
    };
}

slice_param!(
    /// In a [`Signature`](crate::Signature), which has an example, a slice that the kernel only
    /// reads.
    In, kernel: Read AsRef, closure: Read shared
);
slice_param!(
    /// In a [`Signature`](crate::Signature), which has an example, a slice that the kernel writes,
    /// and may read. If the kernel replaces all of it, [`WriteOnly`] says so.
    Out, kernel: Modify AsMut mut, closure: Modify exclusive mut
);
slice_param!(
    /// In a [`Signature`](crate::Signature), a slice whose every element the kernel writes, and
    /// none of which it reads first. Binding the kernel asserts that, for every shape and argument
    /// that the handle accepts.
    ///
    /// The launch runs even if the slice is [poisoned](crate::Error::Poisoned), and clears the
    /// poison. So it suits [`scratch`](crate::Device::scratch) memory, and buffers that are reused
    /// after a failed request.
    ///
    /// A grid with no blocks writes nothing, so it is refused with
    /// [`LaunchShape`](crate::Error::LaunchShape), unless the slice is empty. A
    /// [`Routine`](crate::Routine)'s closure gets the slice zeroed. For a
    /// [`Parent`](crate::Parent), its descendants' writes count too, and the slice starts out
    /// zeroed if there are CPU tasks.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// use async_hip::WriteOnly;
    ///
    /// let module = gpu.compile(r#"
    ///     __global__ void count(int* out, size_t len) {
    ///         size_t first = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    ///         for (size_t i = first; i < len; i += (size_t)gridDim.x * blockDim.x) out[i] = i;
    ///     }"#).await?;
    /// // SAFETY: with any shape, the loop writes all of `out`, and touches nothing else.
    /// let count = unsafe { module.kernel::<(WriteOnly<[i32]>,)>("count")? };
    ///
    /// let mut numbers = gpu.scratch(4)?;
    /// stream.launch(&count, 4, (&mut numbers,)).detach()?;
    /// assert_eq!(stream.download(&numbers).await?, [0, 1, 2, 3]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    WriteOnly, kernel: Overwrite AsMut mut, closure: Overwrite exclusive mut
);
slice_param!(
    /// In a [`Signature`](crate::Signature), which has an example, a slice that the kernel changes
    /// only with atomics. Such launches may run side by side, but are ordered against reads and
    /// writes. A closure has it to itself.
    Atomic, kernel: Update AsRef, closure: Modify exclusive mut
);
