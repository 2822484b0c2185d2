//! Puts a step into a graph's node, in each vendor's terms.

use std::ffi::{c_uint, c_void};
use std::ptr;

use super::abi::constants::{
    COPY_TO_DEVICE, COPY_TO_HOST, COPY_WITHIN, MEMORY_DEVICE, MEMORY_HOST, NODE_DEVICE_UPDATABLE,
    NOT_SUPPORTED,
};
use super::abi::nodes::{
    CudaCopyNode, CudaFillNode, CudaKernelNode, CudaNodeAttribute, HipKernelNode,
};
use super::abi::types::Handle;
use super::abi::{Cuda, Failure, Hip, Status};
use super::kernel::with_packed;
use super::runtime::{Runtime, Vendor};
use crate::backend::{Backend, Direction, Pattern, RawCopy, Step};

pub(super) enum Place<'a> {
    New {
        node: &'a mut Handle,
        template: Handle,
        after: &'a [Handle],
    },
    Existing {
        executable: Handle,
        node: Handle,
    },
}

/// Calls the function that adds a node or the one that updates it. Their last parameters are the
/// same.
macro_rules! add_or_update {
    ($place:expr, $api:ident.$add:ident | $update:ident($($argument:expr),+)) => {
        match $place {
            Place::New { node, template, after } => {
                let first = if after.is_empty() { ptr::null() } else { after.as_ptr() };
                $api.$add(node, template, first, after.len(), $($argument),+)
            }
            Place::Existing { executable, node } => $api.$update(executable, node, $($argument),+),
        }
    };
}

/// The driver copies the step's arguments before this returns.
///
/// # Safety
///
/// The device of `context` is bound, all handles are live, and an existing node is of the step's
/// kind.
#[inline]
pub(super) unsafe fn set(
    runtime: &Runtime,
    context: Handle,
    place: Place<'_>,
    step: Step<'_>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        match &runtime.vendor {
            Vendor::Hip(hip) => set_on_hip(hip, place, step),
            Vendor::Cuda(cuda, _) => set_on_cuda(cuda, context, place, step),
        }
    }
}

/// # Safety
///
/// As for [`set`].
#[inline]
unsafe fn set_on_hip(hip: &Hip, place: Place<'_>, step: Step<'_>) -> Status {
    match step {
        Step::Launch {
            function,
            geometry,
            arguments,
        } => with_packed(Backend::Hip, arguments, |extra| {
            // Some releases refuse a node with neither list, even for a kernel that takes nothing.
            let mut empty_list = ptr::null_mut::<c_void>();
            let kernel = HipKernelNode {
                function: function.0,
                grid: geometry.grid,
                block: geometry.block,
                shared_bytes: geometry.shared_bytes,
                parameters: if extra.is_null() {
                    &raw mut empty_list
                } else {
                    ptr::null_mut()
                },
                extra,
            };
            // SAFETY: the caller's promise, and the description outlives the call.
            unsafe { add_or_update!(place, hip.add_kernel | update_kernel(&kernel)) }
        }),
        Step::Copy(RawCopy {
            direction,
            from,
            to,
            bytes,
        }) => {
            let kind = match direction {
                Direction::HostToDevice => COPY_TO_DEVICE,
                Direction::DeviceToHost => COPY_TO_HOST,
                Direction::WithinDevice | Direction::Peer { .. } => COPY_WITHIN,
            };
            // SAFETY: the caller's promise.
            unsafe { add_or_update!(place, hip.add_copy | update_copy(to, from, bytes, kind)) }
        }
        // A sequence keeps fills out of its chains.
        Step::Fill { .. } => Err(Failure {
            call: "a graph's fill node",
            code: NOT_SUPPORTED,
        }),
    }
}

/// # Safety
///
/// As for [`set`].
#[inline]
unsafe fn set_on_cuda(cuda: &Cuda, context: Handle, place: Place<'_>, step: Step<'_>) -> Status {
    match step {
        Step::Launch {
            function,
            geometry,
            arguments,
        } => with_packed(Backend::Cuda, arguments, |extra| {
            let kernel = CudaKernelNode {
                function: function.0,
                grid_x: geometry.grid[0],
                grid_y: geometry.grid[1],
                grid_z: geometry.grid[2],
                block_x: geometry.block[0],
                block_y: geometry.block[1],
                block_z: geometry.block[2],
                shared_bytes: geometry.shared_bytes,
                parameters: ptr::null_mut(),
                extra,
                kernel: 0,
                context: 0,
            };
            // SAFETY: the caller's promise, and the description outlives the call.
            unsafe { add_or_update!(place, cuda.add_kernel | update_kernel(&kernel)) }
        }),
        Step::Copy(copy) => {
            let copy = cuda_copy(copy);
            // SAFETY: the caller's promise, and the description outlives the call.
            unsafe { add_or_update!(place, cuda.add_copy | update_copy(&copy, context)) }
        }
        Step::Fill {
            address,
            pattern,
            count,
        } => {
            let (value, element_bytes) = value_and_size(pattern);
            let fill = CudaFillNode {
                to: address,
                value,
                element_bytes,
                width: count,
                height: 1,
                pitch: 0,
            };
            // SAFETY: the caller's promise, and the description outlives the call.
            unsafe { add_or_update!(place, cuda.add_fill | update_fill(&fill, context)) }
        }
    }
}

/// Lets device code update a kernel's node, and returns the handle that it needs for that.
///
/// # Safety
///
/// The node is live, and its graph is not instantiated yet.
pub(super) unsafe fn share_with_device(cuda: &Cuda, node: Handle) -> Result<Handle, Failure> {
    let mut value = CudaNodeAttribute {
        is_device_updatable: 1,
        ..CudaNodeAttribute::default()
    };
    // SAFETY: the caller's promise, and the pointers are to a local.
    unsafe {
        cuda.set_node_attribute(node, NODE_DEVICE_UPDATABLE, &value)?;
        cuda.node_attribute(node, NODE_DEVICE_UPDATABLE, &mut value)?;
    }
    Ok(value.device_node)
}

fn cuda_copy(copy: RawCopy) -> CudaCopyNode {
    let mut node = CudaCopyNode {
        width_bytes: copy.bytes,
        height: 1,
        depth: 1,
        ..CudaCopyNode::default()
    };
    if copy.direction == Direction::HostToDevice {
        (node.from_type, node.from_host) = (MEMORY_HOST, copy.from);
    } else {
        (node.from_type, node.from_device) = (MEMORY_DEVICE, copy.from);
    }
    if copy.direction == Direction::DeviceToHost {
        (node.to_type, node.to_host) = (MEMORY_HOST, copy.to);
    } else {
        (node.to_type, node.to_device) = (MEMORY_DEVICE, copy.to);
    }
    node
}

fn value_and_size(pattern: Pattern) -> (c_uint, c_uint) {
    match pattern {
        Pattern::U8(value) => (value.into(), 1),
        Pattern::U16(value) => (value.into(), 2),
        Pattern::U32(value) => (value, 4),
    }
}
