//! Tells a GPU's code whether it runs a kernel or tasks. `tasks/launch_mark.h` is the device's side.
//!
//! The mark is the remainder of the size of the launch's shared memory. A launch that has the wrong
//! one gets a few more bytes, so kernels keep every shape.

use crate::backend::{Backend, DeviceInfo, KernelSymbol};

const MODULUS: u32 = 64;

/// How a launch runs tasks, with its mark.
#[derive(Clone, Copy)]
pub(crate) enum TaskLaunch {
    Spread = 61,
    Chain = 63,
}

/// Computes the marks for one function of a module that includes `tasks.h`.
#[derive(Clone, Copy)]
pub(super) struct LaunchMark {
    /// What its code sees besides the dynamic shared memory.
    static_bytes: u32,
}

impl LaunchMark {
    /// The CPU's code needs none.
    pub(super) fn of(kernel: &KernelSymbol, device: &DeviceInfo) -> Option<Self> {
        let limit = device.limits.max_shared_bytes_per_block;
        let static_bytes = match device.id.backend() {
            Backend::Cpu => return None,
            Backend::Cuda => 0,
            Backend::Hip => limit - kernel.max_dynamic_shared_bytes,
        };
        Some(Self { static_bytes })
    }

    /// The dynamic shared memory to launch tasks with.
    pub(super) fn for_tasks(self, launch: TaskLaunch) -> u32 {
        (launch as u32).wrapping_sub(self.static_bytes) % MODULUS
    }

    /// The same for a kernel that needs `bytes`.
    #[inline]
    pub(super) fn for_kernel(self, bytes: u32) -> u32 {
        bytes + u32::from(self.looks_like_tasks(bytes))
    }

    /// The most that a kernel may need, if it can have `limit`.
    pub(super) fn most_for_kernel(self, limit: u32) -> u32 {
        limit.saturating_sub(self.looks_like_tasks(limit).into())
    }

    #[inline]
    fn looks_like_tasks(self, bytes: u32) -> bool {
        let mark = (self.static_bytes + bytes) % MODULUS;
        mark == TaskLaunch::Spread as u32 || mark == TaskLaunch::Chain as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_always_have_their_mark_and_kernels_never() {
        for static_bytes in 0..200 {
            let mark = LaunchMark { static_bytes };
            let seen = |bytes| (static_bytes + bytes) % 64;
            assert_eq!(seen(mark.for_tasks(TaskLaunch::Spread)), 61);
            assert_eq!(seen(mark.for_tasks(TaskLaunch::Chain)), 63);
            for bytes in 1..200 {
                let given = mark.for_kernel(bytes);
                assert!(given >= bytes && seen(given) | 2 != 63);
                assert!(mark.for_kernel(mark.most_for_kernel(bytes)) <= bytes);
            }
        }
    }
}
