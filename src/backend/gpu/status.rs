//! Turns the vendors' error numbers into errors.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::{Ordering, fence};

use super::abi::constants::{
    BAD_MODULE, CAPTURE_CONFLICT, CUDA_FAULTS, DEINITIALIZED, HIP_FAULTS, NOT_READY, OUT_OF_MEMORY,
};
use super::abi::types::Code;
use super::abi::{Common, Failure, Status};
use super::runtime::{Runtime, Vendor};
use crate::error::{Error, Result};

/// One of the functions that put an error number into words.
type Lookup = unsafe fn(&Common, Code, *mut *const c_char) -> Status;

impl Runtime {
    #[inline]
    pub(super) fn check(&self, status: Status) -> Result<()> {
        status.map_err(|failure| self.error(failure))
    }

    /// Whether a query found its work finished.
    #[inline]
    pub(super) fn check_query(&self, status: Status) -> Result<bool> {
        match status {
            Ok(()) => {
                // HIP's query is a relaxed load, which does not order our reads of the results.
                fence(Ordering::Acquire);
                Ok(true)
            }
            Err(failure) if failure.code == NOT_READY => Ok(false),
            Err(failure) if CAPTURE_CONFLICT.contains(&failure.code) => Ok(false),
            Err(failure) => Err(self.error(failure)),
        }
    }

    /// For a call that loads part of a module of `image_bytes`.
    pub(super) fn load_error(&self, failure: Failure, image_bytes: usize) -> Error {
        match failure.code {
            OUT_OF_MEMORY => Error::OutOfMemory {
                memory: "device",
                requested: image_bytes,
                reason: "the module's code and globals do not fit".to_owned(),
                unsent: Default::default(),
            },
            code if BAD_MODULE.contains(&code) => Error::invalid_module(self.explain(failure)),
            _ => self.error(failure),
        }
    }

    /// For a call that releases something. Nobody could act on its failure, which is usual
    /// after a fault.
    pub(super) fn log_failure(&self, status: Status) {
        if let Err(Failure { call, code }) = status {
            tracing::debug!(backend = %self.backend, call, code, "a driver call failed");
        }
    }

    #[cold]
    pub(super) fn error(&self, failure: Failure) -> Error {
        let faults = match self.vendor {
            Vendor::Hip(_) => HIP_FAULTS,
            Vendor::Cuda(..) => CUDA_FAULTS,
        };
        match failure.code {
            code if faults.contains(&code) => Error::fault(self.explain(failure)),
            DEINITIALIZED => Error::ShutDown,
            code => Error::Driver {
                call: failure.call,
                code,
                message: self.name(code),
                unsent: Default::default(),
            },
        }
    }

    /// The vendor's name for the error, and its description where there is one.
    pub(super) fn explain(&self, Failure { code, .. }: Failure) -> String {
        let name = self.name(code);
        match self.text(Common::error_string, code) {
            Some(description) => format!("{name} (code {code}): {description}"),
            None => format!("{name} (code {code})"),
        }
    }

    fn name(&self, code: Code) -> String {
        self.text(Common::error_name, code)
            .unwrap_or_else(|| "an unknown error".to_owned())
    }

    fn text(&self, lookup: Lookup, code: Code) -> Option<String> {
        let mut text = ptr::null();
        // SAFETY: both lookups accept any number, and the pointer is to a local.
        unsafe { lookup(&self.api, code, &mut text) }.ok()?;
        // SAFETY: what a successful lookup gives is a static C string.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
        Some(text.to_string_lossy().into_owned())
    }
}
