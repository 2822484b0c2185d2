//! The filters, and the kernel that applies them.

use async_hip::{Device, In, Kernel, Out};

const SOURCE: &str = include_str!("../../kernels/image_pipeline.hip");

/// In the order of the kernel's own `Filter`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Filter {
    /// A 5 x 5 Gaussian blur.
    Blur,
    /// An unsharp mask.
    Sharpen,
    /// Sobel's edge detector, on each colour.
    Edges,
}

/// Takes the input, the output, the width, the channels, the bytes in a sample and the filter.
pub type FilterKernel = Kernel<(In<[u8]>, Out<[u8]>, u32, u32, u32, u32)>;

pub async fn compile(device: &Device) -> async_hip::Result<FilterKernel> {
    let module = device.compile(SOURCE).await?;
    // SAFETY: it stays within its two slices for any shape and arguments, checks their alignment,
    // and writes only the second.
    unsafe { module.kernel("filter_picture") }
}
