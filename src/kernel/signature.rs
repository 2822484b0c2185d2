//! Kernel signatures as Rust types.

#![expect(private_interfaces, reason = "only this crate calls hidden methods")]

use bytemuck::NoUninit;

use super::types::{Passed, Role};
use super::{Gatherer, Lender, Packer};
use crate::error::Result;

/// One argument in a [`Signature`]. The trait is sealed.
///
/// | In the signature | In a launch | In the kernel | In a [`Routine`](crate::Routine)'s closure |
/// |---|---|---|---|
/// | [`In<[T]>`](crate::In) | `&DeviceSlice<T>` | `const T* data, size_t len` | `&[T]` |
/// | [`Out<[T]>`](crate::Out) | `&mut DeviceSlice<T>` | `T* data, size_t len` | `&mut [T]` |
/// | [`WriteOnly<[T]>`](crate::WriteOnly) | `&mut DeviceSlice<T>` | `T* data, size_t len` | `&mut [T]`, zeroed |
/// | [`Atomic<[T]>`](crate::Atomic) | `&DeviceSlice<T>` | `T* data, size_t len` | `&mut [T]` |
/// | [`Optional`](crate::Optional) of one of those | an `Option` of it | the same; null and 0 for `None` | an `Option` of it |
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
    /// What is left of an argument without its device memory: `Self`, `()` or a `bool`.
    type Value: 'static;

    fn describe(passed: &mut Vec<Passed>);
}

/// What [`Described`] is to [`Param`], for [`Signature`].
pub(crate) trait Listing {
    type Values: 'static;

    fn describe(passed: &mut Vec<Passed>);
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

            #[inline]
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

/// One task's arguments for `submit_all`. [`TaskQueue`](crate::TaskQueue) has an example. The
/// trait is sealed.
///
/// It is a tuple as for a launch, except that a slice may be anything that is
/// `AsRef<DeviceSlice<T>>`, or `AsMut` for one that is written: a reference, or a view itself.
#[expect(private_bounds, reason = "it seals the trait")]
pub trait AsArgs<S: Signature>: BorrowArgs<S> {}

pub(crate) trait BorrowArgs<S: Signature> {
    fn borrow_args(&mut self) -> S::Args<'_>;
}

pub(super) trait BorrowArg<P: Param> {
    fn borrow_arg(&mut self) -> P::Arg<'_>;
}

impl<T: NoUninit> BorrowArg<T> for T {
    fn borrow_arg(&mut self) -> T {
        *self
    }
}

macro_rules! tuples {
    () => {
        impl AsArgs<()> for () {}

        impl BorrowArgs<()> for () {
            fn borrow_args(&mut self) {}
        }
    };
    (@after $param:ident $given:ident $value:ident $($others:ident)*) => {
        tuples!($($others)*);
    };
    ($($param:ident $given:ident $value:ident)+) => {
        impl<$($param: Param, $given: BorrowArg<$param>),+> AsArgs<($($param,)+)> for ($($given,)+) {}

        impl<$($param: Param, $given: BorrowArg<$param>),+> BorrowArgs<($($param,)+)> for ($($given,)+) {
            #[inline]
            fn borrow_args(&mut self) -> ($($param::Arg<'_>,)+) {
                let ($($value,)+) = self;
                ($($given::borrow_arg($value),)+)
            }
        }

        tuples!(@after $($param $given $value)+);
    };
}

tuples!(
    P0 A0 a P1 A1 b P2 A2 c P3 A3 d P4 A4 e P5 A5 f P6 A6 g P7 A7 h
    P8 A8 i P9 A9 j P10 A10 k P11 A11 l P12 A12 m P13 A13 n P14 A14 o P15 A15 p
);
