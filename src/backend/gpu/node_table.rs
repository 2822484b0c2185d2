//! The arguments and grids of a graph's nodes, in pinned memory, for the kernel `update_nodes`.

use std::ptr;

use bytemuck::{Pod, Zeroable};

use super::abi::types::Handle;
use super::memory;
use super::runtime::Runtime;
use crate::backend::{Geometry, RawFunction, Step};

/// The kernel has as much shared memory.
const TABLE_BYTES: usize = 8192;
/// Freeing pinned memory would stall the device, so tables are pinned for good, this many at a time.
const TABLES_AT_ONCE: usize = 32;
const THREADS: u32 = 256;
/// The kernel reads pieces of this size.
const ALIGN: usize = 16;

/// The table has one for each node, and then their arguments.
#[derive(Clone, Copy)]
#[repr(C)]
struct Row {
    /// The node's handle for device code.
    node: Handle,
    arguments_at: u32,
    argument_bytes: u32,
    grid: [u32; 3],
    unused: u32,
}

// SAFETY: it is integers, with no padding.
unsafe impl Zeroable for Row {}
// SAFETY: the same.
unsafe impl Pod for Row {}

/// It may be changed or dropped only while its graph is not in flight.
pub(super) struct NodeTable {
    runtime: &'static Runtime,
    device: usize,
    address: usize,
    /// How much of it is in use.
    bytes: usize,
    /// For each node, what the device cannot set: the block and its shared memory.
    blocks: Vec<([u32; 3], u32)>,
}

impl NodeTable {
    /// A table for nodes with these sizes of arguments, if they fit. Stalling. The device is bound.
    pub(super) fn new(runtime: &'static Runtime, device: usize, sizes: &[usize]) -> Option<Self> {
        let rows_end = sizes.len() * size_of::<Row>();
        let padded = sizes.iter().map(|size| size.next_multiple_of(ALIGN));
        let bytes = rows_end + padded.sum::<usize>();
        if bytes > TABLE_BYTES {
            return None;
        }
        let mut spare = runtime.devices[device].spare_tables.lock();
        if spare.is_empty() {
            let memory = memory::allocate_pinned(runtime, TABLES_AT_ONCE * TABLE_BYTES).ok()?;
            let start = memory.as_ptr().expose_provenance();
            spare.extend((0..TABLES_AT_ONCE).map(|index| start + index * TABLE_BYTES));
        }
        let mut table = Self {
            runtime,
            device,
            address: spare.pop()?,
            bytes,
            blocks: vec![Default::default(); sizes.len()],
        };
        let mut at = rows_end;
        for (row, &size) in table.parts().0.iter_mut().zip(sizes) {
            (row.arguments_at, row.argument_bytes) = (at as u32, size as u32);
            at += size.next_multiple_of(ALIGN);
        }
        Some(table)
    }

    /// The rows, and the bytes after them.
    #[inline]
    fn parts(&mut self) -> (&mut [Row], &mut [u8]) {
        let start = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: the memory is initialised and this table's alone, and the device is not reading it.
        let all = unsafe { std::slice::from_raw_parts_mut(start, self.bytes) };
        let (rows, arguments) = all.split_at_mut(self.blocks.len() * size_of::<Row>());
        (bytemuck::cast_slice_mut(rows), arguments)
    }

    pub(super) fn set_node(&mut self, index: usize, node: Handle) {
        self.parts().0[index].node = node;
    }

    /// Returns whether that is all. If not, the block has changed, and the driver must be told too.
    /// The arguments are as long as before.
    #[inline]
    pub(super) fn set_launch(
        &mut self,
        index: usize,
        geometry: Geometry,
        arguments: &[u8],
    ) -> bool {
        let (rows, all_arguments) = self.parts();
        let start = rows[index].arguments_at as usize - size_of_val(rows);
        let row = &mut rows[index];
        all_arguments[start..][..row.argument_bytes as usize].copy_from_slice(arguments);
        row.grid = geometry.grid;
        let block = (geometry.block, geometry.shared_bytes);
        std::mem::replace(&mut self.blocks[index], block) == block
    }

    /// Calls `use_step` with the launch of `update_nodes` that applies it.
    pub(super) fn with_launch<R>(
        &self,
        function: RawFunction,
        use_step: impl FnOnce(Step<'_>) -> R,
    ) -> R {
        // NVIDIA's hosts are little-endian, so the last element is two parameters.
        let arguments = [
            self.address as u64,
            self.bytes as u64 | (self.blocks.len() as u64) << 32,
        ];
        use_step(Step::Launch {
            function,
            geometry: Geometry {
                grid: [1; 3],
                block: [THREADS, 1, 1],
                shared_bytes: 0,
            },
            arguments: bytemuck::bytes_of(&arguments),
        })
    }
}

const _: () = assert!(TABLE_BYTES / size_of::<Row>() <= THREADS as usize);

impl Drop for NodeTable {
    fn drop(&mut self) {
        let spare = &self.runtime.devices[self.device].spare_tables;
        spare.lock().push(self.address);
    }
}
