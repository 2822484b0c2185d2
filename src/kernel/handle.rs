//! The handles that kernels are launched through.

use std::fmt;
use std::sync::Arc;

use super::loaded::ModuleRef;
use super::{Arguments, Checks, Dim3, Function, LaunchShape, Packer, Shape, Signature};
use crate::error::Result;

/// A kernel with no signature, for [`Stream::launch_untyped`](crate::Stream::launch_untyped).
///
/// It comes from [`Module::untyped_kernel`](crate::Module::untyped_kernel).
/// Clones are cheap, and keep the module loaded.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let module = gpu.compile("__global__ void __launch_bounds__(64) small() {}").await?;
/// let small = module.untyped_kernel("small")?;
/// assert_eq!((small.name(), small.max_threads_per_block()), ("small", 64));
/// assert!(small.max_shared_bytes() >= 1024);
/// assert!(small.shape_for(1000)?.block().x <= 64);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct UntypedKernel {
    pub(crate) function: Arc<Function>,
    _module: ModuleRef,
}

impl UntypedKernel {
    pub(super) fn new(function: Arc<Function>, module: ModuleRef) -> Self {
        Self {
            function,
            _module: module,
        }
    }

    /// Its name in the source, with its namespaces.
    pub fn name(&self) -> &str {
        &self.function.name
    }

    /// The largest block that it can be launched with.
    pub fn max_threads_per_block(&self) -> usize {
        self.function.max_threads_per_block()
    }

    /// The most dynamic shared memory that it can be launched with, in bytes.
    pub fn max_shared_bytes(&self) -> usize {
        self.function.max_shared_bytes()
    }

    /// The shape that a launch by `count` has. See [`Kernel::shape_for`].
    ///
    /// # Errors
    ///
    /// [`Error::LaunchShape`](crate::Error::LaunchShape) if the count is too large for the device.
    pub fn shape_for(&self, count: usize) -> Result<Shape> {
        self.function.check_shape(count, None)
    }

    /// Checks a launch, and packs its arguments.
    pub(crate) fn prepare<'a>(
        &'a self,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
        packer: &mut Packer<'a>,
    ) -> Result<Shape> {
        let shape = self.function.check_shape(shape, None)?;
        arguments.pack(&self.function, packer)?;
        packer.check_writes(shape.has_blocks())?;
        Ok(shape)
    }
}

impl fmt::Debug for UntypedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("UntypedKernel").field(&self.name()).finish()
    }
}

/// A kernel bound to a [`Signature`], for [`Stream::launch`](crate::Stream::launch).
///
/// It comes from [`Module::kernel`](crate::Module::kernel).
/// Clones are cheap, and keep the module loaded.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// # let stream = gpu.stream();
/// use async_hip::Out;
///
/// let module = gpu.compile(r#"
///     __global__ void reverse(int* data, size_t len) {
///         __shared__ int tile[64];
///         int* mine = data + (size_t)blockIdx.x * 64;
///         tile[threadIdx.x] = mine[threadIdx.x];
///         __syncthreads();
///         mine[threadIdx.x] = tile[63 - threadIdx.x];
///     }"#).await?;
///
/// // SAFETY: with blocks of 64 in one row, one for each 64 elements, it stays within `data`.
/// let reverse = unsafe { module.kernel::<(Out<[i32]>,)>("reverse")? }
///     .with_block(64)
///     .with_check(|shape, (data,)| {
///         let grid = shape.grid();
///         let fits = (grid.x * 64, grid.y, grid.z) == (data.len(), 1, 1);
///         if fits { Ok(()) } else { Err("needs one thread for each element".into()) }
///     });
/// assert_eq!((reverse.name(), reverse.shape_for(128)?.grid().x), ("reverse", 2));
/// assert!(reverse.max_threads_per_block() >= 64 && reverse.max_shared_bytes() >= 1024);
///
/// let mut data = stream.upload(Vec::from_iter(0..64)).await?;
/// assert!(stream.launch(&reverse, 128, (&mut data,)).await.is_err());
/// stream.launch(&reverse, 64, (&mut data,)).await?;
/// assert_eq!(stream.download(&data).await?[0], 63);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct Kernel<S: Signature> {
    pub(crate) untyped: UntypedKernel,
    block: Option<Dim3>,
    checks: Checks<S>,
}

impl<S: Signature> Kernel<S> {
    pub(super) fn bind(untyped: UntypedKernel) -> Result<Self> {
        untyped.function.check_signature::<S>()?;
        Ok(Self {
            untyped,
            block: None,
            checks: Checks::default(),
        })
    }

    /// Its name in the source, with its namespaces.
    pub fn name(&self) -> &str {
        self.untyped.name()
    }

    /// The largest block that it can be launched with.
    pub fn max_threads_per_block(&self) -> usize {
        self.untyped.max_threads_per_block()
    }

    /// The most dynamic shared memory that it can be launched with, in bytes.
    pub fn max_shared_bytes(&self) -> usize {
        self.untyped.max_shared_bytes()
    }

    /// The shape that a launch by `count` has, for a launch that needs to know its block or to add
    /// dynamic shared memory. The choice of block assumes none.
    ///
    /// # Errors
    ///
    /// [`Error::LaunchShape`](crate::Error::LaunchShape) if the count, or a fixed block, is too large for the device.
    ///
    /// # Examples
    ///
    /// ```
    /// # fn shape(sum: &async_hip::Kernel<()>) -> async_hip::Result<async_hip::Shape> {
    /// let shape = sum.shape_for(1_000_000)?;
    /// let one_float_each = shape.with_shared_bytes(shape.block().x * size_of::<f32>());
    /// # Ok(one_float_each) }
    /// ```
    pub fn shape_for(&self, count: usize) -> Result<Shape> {
        self.untyped.function.check_shape(count, self.block)
    }

    /// Fixes the block. Launches by count use it, and shapes with another are refused with
    /// [`Error::LaunchShape`](crate::Error::LaunchShape).
    ///
    /// A handle can only be narrowed: given a second, different block, it refuses every launch.
    #[must_use]
    pub fn with_block(mut self, block: impl Into<Dim3>) -> Self {
        self.checks.fix_block(&mut self.block, block.into());
        self
    }

    /// Adds a check that runs before each launch. Its error refuses the launch, as
    /// [`Error::CheckFailed`](crate::Error::CheckFailed). Earlier checks stay.
    #[must_use]
    pub fn with_check(
        mut self,
        check: impl for<'a> Fn(&Shape, &S::Args<'a>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.checks.add(check);
        self
    }

    /// Adds a check in place, as [`with_check`](Self::with_check) does.
    ///
    /// The compiler must know the signature before it reads the closure. A struct's field already
    /// says it, so bind the kernel into the field first, and the signature is written only once.
    /// Clones that were made earlier do not get the check.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// use async_hip::{Error, In, Kernel, Out};
    ///
    /// struct Kernels {
    ///     add: Kernel<(In<[f32]>, Out<[f32]>)>,
    /// }
    ///
    /// let module = gpu.compile(r#"
    ///     __global__ void add(const float* x, size_t x_len, float* y, size_t len) {
    ///         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    ///         if (i < len) y[i] += x[i];
    ///     }"#).await?;
    /// // SAFETY: `add` stays within its slices if they are equally long, which is checked below.
    /// let mut kernels = unsafe { Kernels { add: module.kernel("add")? } };
    /// kernels.add.add_check(|_, (x, y)| match x.len() == y.len() {
    ///     true => Ok(()),
    ///     false => Err("the lengths differ".into()),
    /// });
    ///
    /// let stream = gpu.stream();
    /// let (x, mut y) = (stream.enqueue_zeros(2)?, stream.enqueue_zeros(3)?);
    /// let refused = stream.launch(&kernels.add, 3, (&x, &mut y)).detach();
    /// assert!(matches!(refused, Err(Error::CheckFailed { .. })));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn add_check(
        &mut self,
        check: impl for<'a> Fn(&Shape, &S::Args<'a>) -> Result<(), String> + Send + Sync + 'static,
    ) {
        self.checks.add(check);
    }

    /// Checks a launch, and packs its arguments.
    #[inline(always)]
    pub(crate) fn prepare<'a>(
        &'a self,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
        packer: &mut Packer<'a>,
    ) -> Result<Shape> {
        let function = &self.untyped.function;
        let shape = function.check_shape(shape, self.block)?;
        self.checks.run(function, &shape, &arguments)?;
        S::pack(arguments, packer)?;
        packer.check_writes(shape.has_blocks())?;
        Ok(shape)
    }
}

impl<S: Signature> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self {
            untyped: self.untyped.clone(),
            block: self.block,
            checks: self.checks.clone(),
        }
    }
}

impl<S: Signature> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
