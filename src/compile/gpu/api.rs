//! The functions that hiprtc and NVRTC have in common.

use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::os::unix::Library;

use crate::compile::{Backend, headers};
use crate::error::{Error, Result};

/// A `hiprtcResult` or an `nvrtcResult`.
pub(super) type Status = c_int;
pub(super) const SUCCESS: Status = 0;
pub(super) const INVALID_OPTION: Status = 5;
pub(super) const COMPILATION_FAILED: Status = 6;

/// A `hiprtcProgram` or an `nvrtcProgram`.
pub(super) type RawProgram = *mut c_void;
type Strings = *const *const c_char;

pub(super) type GetSize = unsafe extern "C" fn(RawProgram, *mut usize) -> Status;
pub(super) type GetBytes = unsafe extern "C" fn(RawProgram, *mut c_char) -> Status;

#[derive(Clone, Copy)]
pub(super) enum Vendor {
    Amd,
    Nvidia,
}

impl Vendor {
    pub(super) fn compiler(self) -> &'static str {
        match self {
            Self::Amd => "hiprtc",
            Self::Nvidia => "NVRTC",
        }
    }

    pub(super) fn headers(self) -> Vec<(&'static str, &'static str)> {
        headers::embedded(match self {
            Self::Amd => Backend::Hip,
            Self::Nvidia => Backend::Cuda,
        })
    }
}

/// One of a compiler's functions, with its name for error messages.
#[derive(Clone, Copy)]
pub(super) struct Function<F> {
    pub name: &'static str,
    pub call: F,
}

impl<F: Copy> Function<F> {
    /// # Safety
    /// `F` must be the type of the function `name`.
    pub(super) unsafe fn resolve(
        vendor: Vendor,
        library: &'static Library,
        name: &'static str,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        match unsafe { library.get::<F>(name) } {
            Ok(symbol) => Ok(Self {
                name,
                call: *symbol,
            }),
            Err(_) => Err(Error::DriverUnsupported {
                library: vendor.compiler(),
                reason: format!("it lacks {name}"),
            }),
        }
    }
}

macro_rules! function_table {
    ($($field:ident: $hiprtc:literal, $nvrtc:literal, $signature:ty;)*) => {
        pub(super) const HIPRTC_SYMBOLS: &[&str] = &[$($hiprtc),*];
        pub(super) const NVRTC_SYMBOLS: &[&str] = &[$($nvrtc),*];

        pub(super) struct Api {
            pub vendor: Vendor,
            $(pub $field: Function<$signature>,)*
        }

        impl Api {
            pub(super) fn resolve(vendor: Vendor, library: &'static Library) -> Result<Self> {
                $(
                    let name = match vendor {
                        Vendor::Amd => $hiprtc,
                        Vendor::Nvidia => $nvrtc,
                    };
                    // SAFETY: hiprtc.h and nvrtc.h both declare the function with this signature.
                    let $field = unsafe { Function::resolve(vendor, library, name) }?;
                )*
                Ok(Self { vendor, $($field,)* })
            }
        }
    };
}

function_table! {
    create_program: "hiprtcCreateProgram", "nvrtcCreateProgram",
        unsafe extern "C" fn(
            *mut RawProgram, *const c_char, *const c_char, c_int, Strings, Strings,
        ) -> Status;
    destroy_program: "hiprtcDestroyProgram", "nvrtcDestroyProgram",
        unsafe extern "C" fn(*mut RawProgram) -> Status;
    compile_program: "hiprtcCompileProgram", "nvrtcCompileProgram",
        unsafe extern "C" fn(RawProgram, c_int, Strings) -> Status;
    add_name: "hiprtcAddNameExpression", "nvrtcAddNameExpression",
        unsafe extern "C" fn(RawProgram, *const c_char) -> Status;
    lowered_name: "hiprtcGetLoweredName", "nvrtcGetLoweredName",
        unsafe extern "C" fn(RawProgram, *const c_char, *mut *const c_char) -> Status;
    log_size: "hiprtcGetProgramLogSize", "nvrtcGetProgramLogSize", GetSize;
    log: "hiprtcGetProgramLog", "nvrtcGetProgramLog", GetBytes;
    binary_size: "hiprtcGetCodeSize", "nvrtcGetCUBINSize", GetSize;
    binary: "hiprtcGetCode", "nvrtcGetCUBIN", GetBytes;
    error_string: "hiprtcGetErrorString", "nvrtcGetErrorString",
        unsafe extern "C" fn(Status) -> *const c_char;
}

impl Api {
    pub(super) fn check(&self, call: &'static str, code: Status) -> Result<()> {
        if code == SUCCESS {
            return Ok(());
        }
        let message = self.describe(code);
        Err(Error::Driver {
            call,
            code,
            message,
            unsent: Default::default(),
        })
    }

    pub(super) fn describe(&self, code: Status) -> String {
        // SAFETY: the function accepts any code that its library has returned.
        let text = unsafe { (self.error_string.call)(code) };
        if text.is_null() {
            return "unknown error".to_owned();
        }
        // SAFETY: a result that is not null is a static C string.
        unsafe { CStr::from_ptr(text) }
            .to_string_lossy()
            .into_owned()
    }
}
