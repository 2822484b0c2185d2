//! The types that cross the boundary. Both vendors lay them out alike.

use std::ffi::c_int;

/// An error number. It is no enum, as the vendors keep adding to theirs.
pub type Code = c_int;
/// An opaque pointer to a context, stream, event, pool, module, function, link, graph or node.
pub type Handle = usize;
pub type DeviceAddress = usize;

#[repr(C)]
pub struct Location {
    pub kind: c_int,
    pub index: c_int,
}

#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: c_int,
    pub export_handle_types: c_int,
    pub location: Location,
    /// Zero asks for the default in every field that a release has put here.
    pub defaults: [u64; 9],
}

#[repr(C)]
pub struct PoolAccess {
    pub location: Location,
    pub flags: c_int,
}

/// HIP's device properties as of ROCm 6.0, of which one field has no attribute to ask for.
#[repr(C, align(8))]
pub struct HipProperties {
    pub before: [u8; 1160],
    pub architecture: [u8; 256],
    pub after: [u8; 56],
}

impl HipProperties {
    pub const EMPTY: Self = Self {
        before: [0; _],
        architecture: [0; _],
        after: [0; _],
    };
}

/// The C string that a driver has written into `buffer`, terminated or not.
pub fn text_of(buffer: &[u8]) -> String {
    let end = buffer.iter().position(|&byte| byte == 0);
    let text = String::from_utf8_lossy(&buffer[..end.unwrap_or(buffer.len())]);
    text.trim().to_owned()
}
