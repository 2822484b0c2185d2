//! Kernel signatures as Rust types.

#![expect(private_interfaces, reason = "only this crate calls hidden methods")]

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::{NoUninit, Pod};
use smallvec::SmallVec;

use super::as_args::{AsArgs, BorrowArg};
use super::function::{Passed, Role};
use super::{ArgumentBytes, Function, Gatherer, Lender};
use crate::compile::Parameter;
use crate::error::{Error, Result};
use crate::memory::{DeviceSlice, Region, Use};
use crate::runtime::{Mode, Request};

/// One argument in a [`Signature`]. The trait is sealed.
///
/// | In the signature | In a launch | In the kernel | In a [`Routine`](crate::Routine)'s closure |
/// |---|---|---|---|
/// | [`In<[T]>`](In) | `&DeviceSlice<T>` | `const T* data, size_t len` | `&[T]` |
/// | [`Out<[T]>`](Out) | `&mut DeviceSlice<T>` | `T* data, size_t len` | `&mut [T]` |
/// | [`Atomic<[T]>`](Atomic) | `&DeviceSlice<T>` | `T* data, size_t len` | `&mut [T]` |
/// | any [`NoUninit`] type | the value | the same type, by value | the value |
///
/// Unless the kernel is `extern "C"`, its symbol tells the types, and a Rust number of another kind
/// or width than the C++ one (`f32` for `int`, `In<[u16]>` for `const int*`) is an
/// [`Error::Signature`](crate::Error::Signature). Signedness and `const` are not compared, `void*`
/// and `char*` take any elements, and structs, enums, arrays and vector types are checked only for
/// their size, and only when passed by value.
///
/// See [`Signature`] for an example.
#[expect(private_bounds, reason = "it seals the trait")]
pub trait Param: Described + Sized + 'static {
    /// What a launch takes for it.
    type Arg<'a>: BorrowArg<Self>;

    /// What a [`Routine`](crate::Routine)'s closure gets for it.
    type HostArg<'a>;

    #[doc(hidden)]
    fn pack<'a>(argument: Self::Arg<'a>, packer: &mut Packer<'a>) -> Result<()>;

    #[doc(hidden)]
    fn gather(argument: Self::Arg<'_>, gatherer: &mut Gatherer) -> Self::Value;

    #[doc(hidden)]
    fn lend<'a>(value: Self::Value, lender: &mut Lender<'a>) -> Self::HostArg<'a>;
}

/// A tuple of up to 16 [`Param`]s, such as `(In<[f32]>, Out<[f32]>, f32)`. The trait is sealed.
///
/// ```
/// # futures::executor::block_on(async {
/// # let stream = async_hip::Device::best().await?.stream();
/// use async_hip::{Atomic, In, Out, Routine};
///
/// type Clamp = (In<[i32]>, Out<[i32]>, Atomic<[usize]>, i32);
///
/// let clamp = Routine::<Clamp>::new("clamp").with_closure("rust", |(from, into, cut, most)| {
///     into.iter_mut().zip(from).for_each(|(y, &x)| *y = x.min(most));
///     cut[0] += from.iter().filter(|&&x| x > most).count();
///     Ok(())
/// });
/// let (from, mut into) = (stream.upload([1, 9]).await?, stream.zeros(2).await?);
/// let cut = stream.zeros(1).await?;
/// stream.call(&clamp, 2, (&from, &mut into, &cut, 5)).await?;
/// assert_eq!(stream.download(&into).await?, [1, 5]);
/// assert_eq!(stream.download(&cut).await?, [1]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[expect(private_bounds, reason = "it seals the trait")]
pub trait Signature: Listing + Sized + 'static {
    /// The tuple that a launch takes.
    type Args<'a>: AsArgs<Self>;

    /// The tuple that a [`Routine`](crate::Routine)'s closure gets.
    type HostArgs<'a>;

    #[doc(hidden)]
    fn pack<'a>(arguments: Self::Args<'a>, packer: &mut Packer<'a>) -> Result<()>;

    #[doc(hidden)]
    fn gather(arguments: Self::Args<'_>, gatherer: &mut Gatherer) -> Self::Values;

    #[doc(hidden)]
    fn lend<'a>(values: Self::Values, lender: &mut Lender<'a>) -> Self::HostArgs<'a>;
}

/// The part of [`Param`] that other crates can neither see nor implement. Its hidden methods are
/// out of their reach too, as each takes a value that only this crate can make.
pub(crate) trait Described {
    /// What is left of an argument without its device memory: `Self` or `()`.
    type Value: 'static;

    fn describe(passed: &mut Vec<Passed>);
}

/// What [`Described`] is to [`Param`], for [`Signature`].
pub(crate) trait Listing {
    type Values: 'static;

    fn describe(passed: &mut Vec<Passed>);
}

/// The buffers of one launch that have any bytes.
pub(crate) type Listed<'a> = SmallVec<[(&'a Region, Mode); 4]>;

/// Lays out a launch's arguments and declares its buffers. Other crates cannot name it.
pub struct Packer<'a> {
    function: &'a Function,
    remaining: std::slice::Iter<'a, Parameter>,
    pub(crate) bytes: ArgumentBytes,
    pub(crate) request: Request<'a>,
    /// Where present, the buffers are only listed here, and `request` stays empty.
    pub(crate) listed: Option<Listed<'a>>,
}

impl<'a> Packer<'a> {
    /// The arguments must match the function's parameters.
    #[inline]
    pub(crate) fn new(function: &'a Function) -> Self {
        Self {
            function,
            remaining: function.parameters().iter(),
            bytes: function.zeroed_arguments(),
            request: Request::default(),
            listed: None,
        }
    }

    #[inline]
    pub(crate) fn listing(function: &'a Function) -> Self {
        Self {
            listed: Some(Listed::new()),
            ..Self::new(function)
        }
    }

    /// Readies a listing packer for the function's next arguments, which need not outlive it.
    ///
    /// # Safety
    ///
    /// After `'b`, it is only restarted or dropped, as its list may refer to what is gone.
    #[inline]
    pub(crate) unsafe fn restart<'b>(&'b mut self) -> &'b mut Packer<'b> {
        self.remaining = self.function.parameters().iter();
        self.listed.iter_mut().for_each(Listed::clear);
        // SAFETY: the types differ only in a lifetime, and clearing or dropping a list of
        // references reads none of them.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    /// A listing packer's arguments, with the buffers and the module's globals, to be queued later.
    pub(crate) fn into_kept(self) -> (ArgumentBytes, Vec<Use>) {
        let uses = self
            .listed
            .into_iter()
            .flatten()
            .chain(self.function.globals());
        (
            self.bytes,
            uses.map(|(region, mode)| Use::new(region, mode)).collect(),
        )
    }

    /// Inlined, the copy has a constant size.
    #[inline(always)]
    pub(super) fn value(&mut self, value: &[u8]) {
        let parameter = self.remaining.next().expect("the count was checked");
        self.bytes[parameter.offset..][..value.len()].copy_from_slice(value);
    }

    fn slice<T: Pod>(&mut self, slice: &'a DeviceSlice<T>, mode: Mode) -> Result<()> {
        let region = slice.region();
        self.value(&region.address().to_ne_bytes());
        self.value(&slice.len().to_ne_bytes());
        self.declare(region, mode)
    }

    #[inline]
    pub(super) fn declare(&mut self, region: &'a Region, mode: Mode) -> Result<()> {
        let engine = self.function.engine();
        engine.check_owns("buffer", region.engine())?;
        let Some(listed) = &mut self.listed else {
            return region.declare(mode, &mut self.request);
        };
        let clashes = |(other, its_mode): &(&Region, Mode)| {
            other.access(*its_mode).clashes_with(&region.access(mode))
        };
        if region.bytes() > 0 {
            if listed.iter().any(clashes) {
                return Err(Error::Overlap);
            }
            listed.push((region, mode));
        }
        Ok(())
    }
}

impl fmt::Debug for Packer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packer").finish_non_exhaustive()
    }
}

impl<T: NoUninit> Described for T {
    type Value = T;

    fn describe(passed: &mut Vec<Passed>) {
        passed.push(Passed::new::<T>(Role::Value));
    }
}

impl<T: NoUninit> Param for T {
    type Arg<'a> = T;
    type HostArg<'a> = T;

    fn pack<'a>(argument: T, packer: &mut Packer<'a>) -> Result<()> {
        packer.value(bytemuck::bytes_of(&argument));
        Ok(())
    }

    fn gather(argument: T, _: &mut Gatherer) -> T {
        argument
    }

    fn lend<'a>(value: T, _: &mut Lender<'a>) -> Self::HostArg<'a> {
        value
    }
}

macro_rules! slice_param {
    (
        $(#[$doc:meta])* $name:ident,
        kernel: $mode:ident $($mutability:ident)?,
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
    };
}

slice_param!(
    /// In a [`Signature`], which has an example, a slice that the kernel only reads.
    In, kernel: Read, closure: Read shared
);
slice_param!(
    /// In a [`Signature`], which has an example, a slice that the kernel writes, and may read.
    Out, kernel: Modify mut, closure: Modify exclusive mut
);
slice_param!(
    /// In a [`Signature`], which has an example, a slice that the kernel changes only with atomics.
    /// Such launches may run side by side, but are ordered against reads and writes. A closure has
    /// it to itself.
    Atomic, kernel: Update, closure: Modify exclusive mut
);

macro_rules! signatures {
    () => {
        signatures!(@one);
    };
    ($first:ident $first_value:ident $($param:ident $value:ident)*) => {
        signatures!(@one $first $first_value $($param $value)*);
        signatures!($($param $value)*);
    };
    (@one $($param:ident $value:ident)*) => {
        impl<$($param: Param),*> Listing for ($($param,)*) {
            type Values = ($($param::Value,)*);

            fn describe(_passed: &mut Vec<Passed>) {
                $($param::describe(_passed);)*
            }
        }

        impl<$($param: Param),*> Signature for ($($param,)*) {
            type Args<'a> = ($($param::Arg<'a>,)*);
            type HostArgs<'a> = ($($param::HostArg<'a>,)*);

            fn pack<'a>(($($value,)*): Self::Args<'a>, _packer: &mut Packer<'a>) -> Result<()> {
                $($param::pack($value, _packer)?;)*
                Ok(())
            }

            #[allow(clippy::unused_unit, reason = "the empty signature")]
            fn gather(($($value,)*): Self::Args<'_>, _gatherer: &mut Gatherer) -> Self::Values {
                ($($param::gather($value, _gatherer),)*)
            }

            #[allow(clippy::unused_unit, reason = "the empty signature")]
            fn lend<'a>(($($value,)*): Self::Values, _lender: &mut Lender<'a>) -> Self::HostArgs<'a> {
                ($($param::lend($value, _lender),)*)
            }
        }
    };
}

signatures!(A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p);
