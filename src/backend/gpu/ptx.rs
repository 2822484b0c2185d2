//! Turns PTX into a cubin with the CUDA driver's own compiler.
//!
//! The driver could load PTX directly, but only a cubin tells its kernels' parameters.

use std::ffi::c_uint;
use std::sync::Once;
use std::{ptr, slice};

use super::abi::constants::{LINK_ERROR_LOG, LINK_ERROR_LOG_BYTES, LINK_INPUT_PTX};
use super::abi::types::{Handle, text_of};
use super::abi::{Cuda, Failure};
use super::runtime::Runtime;
use crate::error::{Error, Result};

const LOG_BYTES: usize = 16 << 10;

/// Compiles for the bound device.
pub(super) fn assemble(runtime: &Runtime, cuda: &Cuda, ptx: &str) -> Result<Vec<u8>> {
    let mut log = vec![0_u8; LOG_BYTES];
    let mut options = [LINK_ERROR_LOG, LINK_ERROR_LOG_BYTES];
    let mut values = [
        log.as_mut_ptr().cast(),
        ptr::without_provenance_mut(LOG_BYTES),
    ];
    let count = options.len() as c_uint;
    let mut link = 0;
    // SAFETY: both arrays have `count` entries. They and the log outlive the link.
    runtime.check(unsafe {
        cuda.link_create(count, options.as_mut_ptr(), values.as_mut_ptr(), &mut link)
    })?;
    // SAFETY: the link is new.
    let cubin = unsafe { complete(cuda, link, ptx) };
    // SAFETY: the link is ours, and its output has been copied.
    runtime.log_failure(unsafe { cuda.link_destroy(link) });

    // The driver loads its compiler, which has exit handlers of its own, on first use.
    static COMPILER_LOADED: Once = Once::new();
    COMPILER_LOADED.call_once(crate::sys::watch_exit_and_fork);

    cubin.map_err(|failure| {
        let log = text_of(&log);
        match runtime.load_error(failure, ptx.len()) {
            Error::InvalidModule { .. } | Error::Driver { .. } if !log.is_empty() => {
                Error::invalid_module(format!("{}\n{log}", runtime.explain(failure)))
            }
            error => error,
        }
    })
}

/// # Safety
///
/// `link` is a link that has not been completed or destroyed.
unsafe fn complete(cuda: &Cuda, link: Handle, ptx: &str) -> Result<Vec<u8>, Failure> {
    let mut text = [ptx.as_bytes(), b"\0"].concat();
    let (mut cubin, mut cubin_bytes) = (ptr::null_mut(), 0);
    // SAFETY: the text is terminated and has the length given. The output has the length
    // reported, and belongs to the link, which is still alive.
    unsafe {
        cuda.link_add(
            link,
            LINK_INPUT_PTX,
            text.as_mut_ptr().cast(),
            text.len(),
            c"module.ptx".as_ptr(),
            0,
            ptr::null_mut(),
            ptr::null_mut(),
        )?;
        cuda.link_complete(link, &mut cubin, &mut cubin_bytes)?;
        Ok(slice::from_raw_parts(cubin.cast::<u8>(), cubin_bytes).to_vec())
    }
}
