//! Kernels that launch kernels, through CUDA's dynamic parallelism. HIP has nothing like it.

use std::ffi::c_int;

use super::kernels::pointer;
use super::{Entered, RawKernel, RawMemory, check};
use crate::Result;

/// A kernel of spawning/baseline.cu.
#[derive(Clone, Copy)]
pub struct NestingKernel(RawKernel);

impl Entered<'_> {
    /// Loads the linked cubin, with room for that many launches from the device that have not
    /// finished. The context keeps the limit, and the memory that it takes.
    pub fn load_nesting(
        &self,
        cubin: &[u8],
        names: [&str; 3],
        pending_launches: usize,
    ) -> Result<[NestingKernel; 3]> {
        const PENDING_LAUNCH_COUNT: c_int = 4;
        type SetLimit = unsafe extern "C" fn(c_int, usize) -> c_int;
        // SAFETY: that is the vendor's own signature, and the call takes no pointers.
        check(unsafe {
            let set_limit = self.0.library.get::<SetLimit>("cuCtxSetLimit")?;
            set_limit(PENDING_LAUNCH_COUNT, pending_launches)
        });
        let module = self.load(cubin);
        let [first, second, third] = names.map(|name| self.kernel(module, name));
        Ok([first?, second?, third?].map(NestingKernel))
    }

    /// `shape` is the blocks, and the threads of each.
    pub fn launch_nesting(
        &self,
        kernel: NestingKernel,
        shape: (u32, u32),
        total: RawMemory,
        n: u32,
    ) {
        let arguments = [pointer(&total.address), pointer(&n)];
        // SAFETY: each of them takes these two parameters, and only adds to the total.
        unsafe { self.launch_with(self.0.stream, kernel.0, shape, arguments) };
    }
}
