//! How many threads a launch has, and how they are grouped.

use std::fmt;

use crate::backend::Geometry;

/// Extents along x, y and z.
///
/// A number, a pair, a triple or an array of three converts into it, whether of `usize`, `u32` or
/// `i32`. So a length needs no cast, and one that is too large, or negative, is refused at the
/// launch with [`Error::LaunchShape`](crate::Error::LaunchShape).
///
/// ```
/// use async_hip::Dim3;
///
/// let rows = ["first", "second"];
/// assert_eq!(Dim3::from((64, rows.len())), Dim3 { x: 64, y: 2, z: 1 });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The extent along x.
    pub x: usize,
    /// The extent along y.
    pub y: usize,
    /// The extent along z.
    pub z: usize,
}

impl Dim3 {
    #[inline]
    pub(super) fn to_array(self) -> [usize; 3] {
        [self.x, self.y, self.z]
    }

    pub(super) fn volume(self) -> usize {
        self.x.saturating_mul(self.y).saturating_mul(self.z)
    }
}

macro_rules! extents {
    ($($number:ty),*) => {$(
        impl From<$number> for Dim3 {
            #[inline]
            fn from(x: $number) -> Self {
                [x, 1, 1].into()
            }
        }

        impl From<($number, $number)> for Dim3 {
            #[inline]
            fn from((x, y): ($number, $number)) -> Self {
                [x, y, 1].into()
            }
        }

        impl From<($number, $number, $number)> for Dim3 {
            #[inline]
            fn from((x, y, z): ($number, $number, $number)) -> Self {
                [x, y, z].into()
            }
        }

        impl From<[$number; 3]> for Dim3 {
            #[inline]
            fn from(extents: [$number; 3]) -> Self {
                // A negative extent becomes one that every device refuses.
                let [x, y, z] = extents.map(|n| usize::try_from(n).unwrap_or(usize::MAX));
                Self { x, y, z }
            }
        }
    )*};
}

// Unsuffixed numbers are `i32`.
extents!(usize, u32, i32);

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {} x {}", self.x, self.y, self.z)
    }
}

/// A grid of blocks of threads, with each block's dynamic shared memory.
///
/// A grid with no blocks is valid, and runs nothing.
///
/// ```
/// let tiles = async_hip::Shape::new((120, 68), (16, 16)).with_shared_bytes(1024);
/// assert_eq!((tiles.grid().x, tiles.block().y, tiles.shared_bytes()), (120, 16, 1024));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
}

impl Shape {
    /// `grid` blocks of `block` threads each, with no dynamic shared memory.
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self {
            grid: grid.into(),
            block: block.into(),
            shared_bytes: 0,
        }
    }

    /// Sets the size of each block's `extern __shared__` array.
    #[must_use]
    pub fn with_shared_bytes(mut self, bytes: usize) -> Self {
        self.shared_bytes = bytes;
        self
    }

    /// The number of blocks.
    #[inline]
    pub fn grid(&self) -> Dim3 {
        self.grid
    }

    /// The number of threads in each block.
    #[inline]
    pub fn block(&self) -> Dim3 {
        self.block
    }

    /// The size of each block's dynamic shared memory.
    #[inline]
    pub fn shared_bytes(&self) -> usize {
        self.shared_bytes
    }

    #[inline]
    pub(crate) fn has_blocks(&self) -> bool {
        !self.grid().to_array().contains(&0)
    }

    /// A checked shape as the driver takes it, unless it has no blocks.
    #[inline]
    pub(crate) fn geometry(&self) -> Option<Geometry> {
        self.has_blocks().then(|| Geometry {
            grid: self.grid().to_array().map(|extent| extent as u32),
            block: self.block().to_array().map(|extent| extent as u32),
            shared_bytes: self.shared_bytes() as u32,
        })
    }
}

/// What a launch takes as its shape: a [`Shape`], or a `usize` for at least that many threads
/// along x, in blocks of the library's choice. The trait is sealed.
///
/// On a GPU that is the block with the highest occupancy within the kernel's `__launch_bounds__`,
/// or a smaller one where a small count would leave compute units idle. It need not be a power of
/// two. [`Kernel::shape_for`](crate::Kernel::shape_for) tells the choice, and
/// [`Kernel::with_block`](crate::Kernel::with_block) replaces it.
///
/// See [`Stream::launch`](crate::Stream::launch) for an example.
#[expect(private_bounds, reason = "it seals the trait")]
pub trait LaunchShape: sealed::Resolve {}

impl LaunchShape for Shape {}
impl LaunchShape for usize {}

mod sealed {
    use super::{Dim3, Shape};

    pub(crate) trait Resolve {
        /// The shape, or the reason why there is none. `block_for` gives the block for a count.
        fn resolve(self, block_for: impl FnOnce(usize) -> Dim3) -> Result<Shape, String>;
    }

    impl Resolve for Shape {
        fn resolve(self, _: impl FnOnce(usize) -> Dim3) -> Result<Shape, String> {
            Ok(self)
        }
    }

    impl Resolve for usize {
        fn resolve(self, block_for: impl FnOnce(usize) -> Dim3) -> Result<Shape, String> {
            let block = block_for(self);
            // A block of no threads is reported later, like any other bad block.
            let blocks = self.div_ceil(block.x.max(1));
            match u32::try_from(blocks) {
                Ok(grid) => Ok(Shape::new(grid, block)),
                Err(_) => Err(format!("{self} threads need more blocks than any grid has")),
            }
        }
    }
}
