//! The macros that declare function tables and constants.

use super::types::Code;
use crate::backend::Backend;

/// What a vendor's function returned.
pub(in crate::backend::gpu) type Status = Result<(), Failure>;

/// A call that did not return success.
#[derive(Clone, Copy, Debug)]
pub(in crate::backend::gpu) struct Failure {
    pub call: &'static str,
    pub code: Code,
}

/// A constant to which the vendors give different values.
#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct ByVendor<T> {
    pub hip: T,
    pub cuda: T,
}

impl<T> ByVendor<T> {
    pub fn of(self, backend: Backend) -> T {
        if backend == Backend::Hip {
            self.hip
        } else {
            self.cuda
        }
    }
}

/// Declares tables of functions, with one column of symbols for each backend after `for`.
///
/// Each row becomes a method that is as unsafe as the vendor's function.
macro_rules! tables {
    ($(
        $(#[$attribute:meta])*
        struct $table:ident for $($backend:ident)|+ {
            $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) = $($symbol:ident)|+;)+
        }
    )+) => {
        #[cfg(test)]
        pub(super) fn signatures() -> Vec<super::tests::Signature> {
            vec![$($(super::tests::Signature {
                symbols: &[$(stringify!($symbol)),+],
                parameters: vec![$(<$type as super::tests::Shape>::shape()),*],
            },)+)+]
        }

        $(tables!(@table $(#[$attribute])* $table [$($backend)+] {
            $($name($($argument: $type),*) [$($symbol)+])+
        });)+
    };

    (@table $(#[$attribute:meta])* $table:ident [$($backend:ident)+] {
        $($name:ident($($argument:ident: $type:ty),*) [$($symbol:ident)+])+
    }) => {
        $(#[$attribute])*
        pub(in crate::backend::gpu) struct $table {
            $($name: (unsafe extern "C" fn($($type),*) -> Code, &'static str),)+
        }

        #[allow(clippy::too_many_arguments, reason = "the vendors chose them")]
        impl $table {
            /// Looks up every function, or names the first one that is missing.
            pub fn resolve(
                library: &'static libloading::os::unix::Library,
                backend: Backend,
            ) -> Result<Self, &'static str> {
                let column = [$(Backend::$backend),+]
                    .iter()
                    .position(|&column| column == backend)
                    .expect("a table is resolved only for its own backends");
                Ok(Self {$(
                    $name: {
                        let symbol = [$(stringify!($symbol)),+][column];
                        // SAFETY: the type is the header's, and the library is never unloaded.
                        let function = unsafe { library.get(symbol) };
                        (*function.map_err(|_| symbol)?, symbol)
                    },
                )+})
            }

            $(
                #[inline]
                pub unsafe fn $name(&self, $($argument: $type),*) -> Status {
                    // SAFETY: the caller meets the vendor's conditions.
                    match unsafe { (self.$name.0)($($argument),*) } {
                        SUCCESS => Ok(()),
                        code => Err(Failure { call: self.$name.1, code }),
                    }
                }
            )+
        }
    };
}

/// Declares constants, each with the names that the vendors' headers give it.
macro_rules! constants {
    (
        single {$(
            $(#[$single_doc:meta])*
            $single:ident: $single_type:ty = $value:literal as $($name:ident)|+;
        )+}
        by_vendor {$(
            $(#[$pair_doc:meta])*
            $pair:ident: $pair_type:ty =
                $hip:literal as $hip_name:ident | $cuda:literal as $cuda_name:ident;
        )+}
        code_sets {$(
            $(#[$set_doc:meta])*
            $set:ident = [$($code:literal as $($code_name:ident)|+,)+];
        )+}
    ) => {
        $($(#[$single_doc])* pub const $single: $single_type = $value;)+
        $(
            $(#[$pair_doc])*
            pub(in crate::backend::gpu) const $pair: ByVendor<$pair_type> =
                ByVendor { hip: $hip, cuda: $cuda };
        )+
        $($(#[$set_doc])* pub const $set: &[Code] = &[$($code),+];)+

        /// Each name in a vendor's header, with the value that we give it.
        #[cfg(test)]
        pub(super) const VENDOR_NAMES: &[(&str, i64)] = &[
            $($((stringify!($name), $single as i64),)+)+
            $((stringify!($hip_name), $pair.hip as i64),)+
            $((stringify!($cuda_name), $pair.cuda as i64),)+
            $($($((stringify!($code_name), $code),)+)+)+
        ];
    };
}

pub(super) use {constants, tables};
