//! Readies a loaded function, and launches it.

use std::ffi::c_void;
use std::ptr;

use super::abi::constants::{
    FUNCTION_MAX_DYNAMIC_SHARED_BYTES, FUNCTION_MAX_THREADS, FUNCTION_STATIC_SHARED_BYTES,
    LAUNCH_BUFFER_POINTER, LAUNCH_BUFFER_SIZE, LAUNCH_END,
};
use super::abi::types::Handle;
use super::abi::{Cuda12_4, Status};
use super::runtime::{Runtime, Vendor};
use crate::backend::{Backend, Geometry, KernelSymbol, Limits, RawFunction, RawStream};
use crate::compile::image::KernelEntry;
use crate::error::{Error, Result};

/// Reads the function's limits, and lets it use all the shared memory that the device has.
///
/// # Safety
///
/// The device is bound, and the function's module is loaded.
pub(super) unsafe fn prepare(
    runtime: &Runtime,
    function: Handle,
    entry: KernelEntry,
    limits: &Limits,
) -> Result<KernelSymbol> {
    let attribute = |which| {
        let mut value = 0;
        // SAFETY: the function is loaded, and the pointer is to a local.
        let status = unsafe { runtime.api.function_attribute(&mut value, which, function) };
        runtime.check(status).map(|()| value.cast_unsigned())
    };
    let max_threads_per_block = attribute(FUNCTION_MAX_THREADS)?
        .min(limits.max_threads_per_block)
        .min(entry.max_threads.unwrap_or(u32::MAX));
    let max_dynamic_shared_bytes = limits
        .max_shared_bytes_per_block
        .saturating_sub(attribute(FUNCTION_STATIC_SHARED_BYTES)?);

    if let Vendor::Cuda(cuda, recent) = &runtime.vendor {
        let cap = max_dynamic_shared_bytes.cast_signed();
        // SAFETY: the function is loaded.
        runtime.check(unsafe {
            cuda.set_function_attribute(function, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, cap)
        })?;
        if let Some(recent) = recent.as_ref().filter(|_| cfg!(debug_assertions)) {
            // SAFETY: the function is loaded.
            unsafe { compare_parameters(recent, function, &entry) }?;
        }
    }
    // SAFETY: the device is bound, and the function is loaded.
    let max_occupancy_block =
        unsafe { max_occupancy_block(runtime, function, max_threads_per_block) };
    Ok(KernelSymbol {
        symbol: entry.symbol,
        function: RawFunction(function),
        parameters: entry.parameters,
        max_threads_per_block,
        max_dynamic_shared_bytes,
        max_occupancy_block,
    })
}

/// The block of at most `limit` threads with the highest occupancy. It is only advice, so a driver
/// that has none does not fail the load.
///
/// # Safety
///
/// The device is bound, and the function's module is loaded.
unsafe fn max_occupancy_block(runtime: &Runtime, function: Handle, limit: u32) -> Option<u32> {
    let (mut grid, mut block, limit) = (0, 0, limit.cast_signed());
    // SAFETY: the caller's promise. The pointers are to locals, and CUDA's callback may be null.
    let status = unsafe {
        match &runtime.vendor {
            Vendor::Hip(hip) => hip.best_block(&mut grid, &mut block, function, 0, limit),
            Vendor::Cuda(cuda, _) => cuda.best_block(&mut grid, &mut block, function, 0, 0, limit),
        }
    };
    runtime.log_failure(status);
    (status.is_ok() && block > 0).then_some(block.cast_unsigned())
}

/// Checks our reading of the cubin, whose format is not documented, against the driver's.
///
/// # Safety
///
/// The function's module is loaded.
unsafe fn compare_parameters(cuda: &Cuda12_4, function: Handle, entry: &KernelEntry) -> Result<()> {
    let place = |index| {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the pointers are to locals. An index past the last parameter is an error.
        let status = unsafe { cuda.parameter_info(function, index, &mut offset, &mut size) };
        status.ok().map(|()| (offset, size))
    };
    let reported: Vec<_> = (0..=entry.parameters.len()).map_while(place).collect();
    let read: Vec<_> = (entry.parameters.iter())
        .map(|parameter| (parameter.offset, parameter.size))
        .collect();
    if reported == read {
        return Ok(());
    }
    Err(Error::invalid_module(format!(
        "the parameters of `{}` have the offsets and sizes {read:?} in the image, but the driver \
         reports {reported:?}",
        entry.symbol
    )))
}

/// # Safety
///
/// As for [`Driver::launch`](crate::backend::Driver::launch).
#[inline]
pub(super) unsafe fn launch(
    runtime: &Runtime,
    stream: RawStream,
    function: RawFunction,
    geometry: &Geometry,
    arguments: &[u8],
) -> Status {
    let Geometry {
        grid: [grid_x, grid_y, grid_z],
        block: [block_x, block_y, block_z],
        shared_bytes,
    } = *geometry;
    // SAFETY: the driver only reads the arguments, and copies them before it returns. The caller
    // answers for the rest.
    with_packed(runtime.backend, arguments, |extra| unsafe {
        runtime.api.launch(
            function.0,
            grid_x,
            grid_y,
            grid_z,
            block_x,
            block_y,
            block_z,
            shared_bytes,
            stream.0,
            ptr::null_mut(),
            extra,
        )
    })
}

/// Calls `call` with the `extra` list that passes `arguments` in one piece, or null for none.
#[inline]
pub(super) fn with_packed(
    backend: Backend,
    arguments: &[u8],
    call: impl FnOnce(*mut *mut c_void) -> Status,
) -> Status {
    let mut bytes = arguments.len();
    let mut packed: [*mut c_void; 5] = [
        ptr::without_provenance_mut(LAUNCH_BUFFER_POINTER),
        arguments.as_ptr().cast_mut().cast(),
        ptr::without_provenance_mut(LAUNCH_BUFFER_SIZE),
        (&raw mut bytes).cast(),
        ptr::without_provenance_mut(LAUNCH_END.of(backend)),
    ];
    let extra = if arguments.is_empty() {
        ptr::null_mut()
    } else {
        packed.as_mut_ptr()
    };
    call(extra)
}
