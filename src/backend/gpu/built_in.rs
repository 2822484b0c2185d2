//! The library's own kernels, for NVIDIA's graphs.
//!
//! A graph that has only kernels is the fastest to launch and to run, and a kernel's node takes any
//! update. So a small copy or fill in a graph of kernels becomes a launch of `transfer`.

use crate::backend::{Backend, DeviceInfo, Geometry, LoadedModule, Pattern, RawFunction, Step};
use crate::compile::image::ComputeCapability;
use crate::error::Result;

/// NVIDIA made graphs of kernels cheap to launch in CUDA 12.6, for Ampere and later.
const OLDEST_DRIVER: i32 = 12_060;
const OLDEST_CAPABILITY: u32 = 80;
const BLOCK: usize = 256;
/// Enough to fill any device. Each thread takes several pieces of a longer transfer.
const MOST_BLOCKS: usize = 2048;

#[derive(Clone, Copy)]
pub(super) struct BuiltIn {
    /// See [`Driver::stand_in`](crate::backend::Driver::stand_in).
    pub stand_in: RawFunction,
    transfer: RawFunction,
    /// See [`NodeTable`](super::node_table::NodeTable). Absent where the driver has refused it.
    pub update_nodes: Option<RawFunction>,
}

impl BuiltIn {
    /// Has `load` load them for good, unless such graphs would not pay with this driver and device.
    pub(super) fn load(
        version: i32,
        info: &DeviceInfo,
        load: impl Fn(&[u8]) -> Result<LoadedModule>,
    ) -> Result<Option<Self>> {
        if info.id.backend() != Backend::Cuda
            || version < OLDEST_DRIVER
            || ComputeCapability::of_device(&info.architecture)?.number < OLDEST_CAPABILITY
        {
            return Ok(None);
        }
        let find = |module: &LoadedModule, name: &str| {
            Some(module.kernels.iter().find(|it| it.symbol == name)?.function)
        };
        let (module, updater) = (
            load(include_bytes!("built_in.ptx"))?,
            load(include_bytes!("updater.ptx")),
        );
        let update_nodes = updater.ok().and_then(|it| find(&it, "update_nodes"));
        let both = find(&module, "stand_in").zip(find(&module, "transfer"));
        Ok(both.map(|(stand_in, transfer)| Self {
            stand_in,
            transfer,
            update_nodes,
        }))
    }

    /// Calls `look` with the geometry and the arguments of the launch that does what `step` does.
    #[inline]
    pub(super) fn look_at_launch<R>(
        self,
        step: Step<'_>,
        look: impl FnOnce(Geometry, &[u8]) -> R,
    ) -> R {
        self.as_launch(step, |launch| match launch {
            Step::Launch {
                geometry,
                arguments,
                ..
            } => look(geometry, arguments),
            Step::Copy(_) | Step::Fill { .. } => unreachable!("it has been made a launch"),
        })
    }

    /// Calls `use_step` with a launch that does what `step` does.
    #[inline]
    pub(super) fn as_launch<R>(self, step: Step<'_>, use_step: impl FnOnce(Step<'_>) -> R) -> R {
        let (to, from, bytes, word) = match step {
            Step::Launch { .. } => return use_step(step),
            Step::Copy(copy) => (copy.to, copy.from, copy.bytes, 0),
            Step::Fill {
                address,
                pattern,
                count,
            } => {
                let word = match pattern {
                    Pattern::U8(value) => u32::from(value) * 0x0101_0101,
                    Pattern::U16(value) => u32::from(value) * 0x0001_0001,
                    Pattern::U32(value) => value,
                };
                (address, 0, count * pattern.bytes(), word)
            }
        };
        let is_aligned = |unit: &usize| (to | from | bytes).is_multiple_of(*unit);
        let unit = [16, 4, 2].into_iter().find(is_aligned).unwrap_or(1);
        let blocks = (bytes / unit).div_ceil(BLOCK).clamp(1, MOST_BLOCKS);
        // NVIDIA's hosts are little-endian, so the last element is two parameters.
        let last = unit as u64 | u64::from(word) << 32;
        let arguments = [to as u64, from as u64, bytes as u64, last];
        use_step(Step::Launch {
            function: self.transfer,
            geometry: Geometry {
                grid: [blocks as u32, 1, 1],
                block: [BLOCK as u32, 1, 1],
                shared_bytes: 0,
            },
            arguments: bytemuck::bytes_of(&arguments),
        })
    }
}
