//! The headers that every backend has.

/// Each header's path and text.
pub(crate) type Headers = &'static [(&'static str, &'static str)];

/// Begins the name of the kernel that runs a task's records one after the other (`tasks.h`).
pub(crate) const CHAIN_PREFIX: &str = "__async_hip_chain_";

macro_rules! own {
    ($name:literal) => {
        (
            concat!("async_hip/", $name),
            include_str!(concat!("../../../kernels/include/common/", $name)),
        )
    };
}

const MATH_CONSTANTS: &str = include_str!("../../../kernels/include/common/math_constants.h");

pub(crate) const PORTABLE: Headers = &[
    own!("group_operations.h"),
    own!("hip_features.h"),
    own!("hip_indices.h"),
    own!("math_numbers.h"),
    own!("refused_attributes.h"),
    own!("shuffle_width.h"),
    own!("tasks.h"),
    own!("tasks/entries.h"),
    own!("tasks/record.h"),
    own!("tasks/spawner.h"),
    own!("tasks/version.h"),
    ("math_constants.h", MATH_CONSTANTS),
    ("hip/hip_math_constants.h", MATH_CONSTANTS),
];
