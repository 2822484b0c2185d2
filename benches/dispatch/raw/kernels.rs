//! Loading and launching kernels.

use std::ffi::{CString, NulError, c_void};
use std::ops::Range;
use std::ptr::{self, null_mut};

use super::{Entered, Handle, RawCounters, RawKernel, RawMemory, RawStream, check};
use crate::sequence::{BLOCK, Launch};

const ONE_BLOCK: (u32, u32) = (1, BLOCK);

/// The driver only reads through it.
pub(super) fn pointer<T>(argument: &T) -> *mut c_void {
    ptr::from_ref(argument).cast_mut().cast()
}

impl Entered<'_> {
    /// Returns the module.
    pub(super) fn load(&self, image: &[u8]) -> Handle {
        let aligned = vec![0_u64; image.len() / 8 + 1].leak();
        bytemuck::cast_slice_mut(aligned)[..image.len()].copy_from_slice(image);
        let mut module = 0;
        // SAFETY: the image is our own source, compiled, and is never freed.
        check(unsafe { (self.0.api.load)(&mut module, aligned.as_ptr()) });
        module
    }

    pub(super) fn kernel(&self, module: Handle, name: &str) -> Result<RawKernel, NulError> {
        let (name, mut function) = (CString::new(name)?, 0);
        // SAFETY: the pointers are to a local and a C string.
        check(unsafe { (self.0.api.function)(&mut function, module, name.as_ptr()) });
        Ok(RawKernel(function))
    }

    /// Launches one of the `count` or `busy` kernels.
    #[inline]
    pub fn launch(&self, kernels: &[RawKernel], launch: Launch) {
        self.launch_on(self.0.stream, kernels, self.0.counters, launch);
    }

    #[inline]
    pub fn launch_on(
        &self,
        stream: RawStream,
        kernels: &[RawKernel],
        counters: RawCounters,
        launch: Launch,
    ) {
        let (sum, len) = counters.of(launch);
        let arguments = [pointer(&sum), pointer(&len), pointer(&launch.amount)];
        // SAFETY: both families take these three parameters.
        unsafe { self.launch_with(stream, kernels[launch.kernel], ONE_BLOCK, arguments) };
    }

    #[inline]
    pub fn launch_cell(
        &self,
        stream: RawStream,
        launch: Launch,
        (from, inputs): (RawMemory, Range<usize>),
        (into, output): (RawMemory, usize),
        microseconds: u32,
    ) {
        let (inputs, output) = (from.words(inputs), into.words(output..output + 1));
        let arguments = [
            pointer(&inputs.0),
            pointer(&inputs.1),
            pointer(&output.0),
            pointer(&output.1),
            pointer(&launch.amount),
            pointer(&microseconds),
        ];
        // SAFETY: those are its parameters, and both slices lie within their memory.
        unsafe { self.launch_with(stream, self.0.cell[launch.kernel], ONE_BLOCK, arguments) };
    }

    /// # Safety
    ///
    /// `arguments` point to values for the kernel's parameters.
    #[inline]
    pub(super) unsafe fn launch_with<const N: usize>(
        &self,
        RawStream(stream): RawStream,
        RawKernel(kernel): RawKernel,
        (grid, block): (u32, u32),
        mut arguments: [*mut c_void; N],
    ) {
        let (launch, list) = (self.0.api.launch, arguments.as_mut_ptr());
        // SAFETY: the caller's promise.
        check(unsafe { launch(kernel, grid, 1, 1, block, 1, 1, 0, stream, list, null_mut()) });
    }
}
