//! The handle, and the choice among its implementations.

use std::fmt;
use std::sync::Arc;

use super::closure::Closure;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::kernel::{Kernel, Signature};

/// Kernels and Rust closures that do the same thing, for [`Stream::call`](crate::Stream::call).
///
/// A call gets the first kernel that is on its stream's device, or else the first closure.
/// [`only`](Self::only) lets the caller choose. Clones are cheap, and keep the modules loaded.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// # let stream = gpu.stream();
/// use async_hip::{Out, Routine};
///
/// let module = gpu.compile(r#"
///     __global__ void scale(float* data, size_t len, float factor) {
///         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < len) data[i] *= factor;
///     }"#).await?;
/// // SAFETY: `scale` stays within `data`, for any shape.
/// let kernel = unsafe { module.kernel("scale")? };
///
/// let scale = Routine::<(Out<[f32]>, f32)>::new("scale")
///     .with_kernel("hip", kernel)
///     .with_closure("rust", |(data, factor)| {
///         data.iter_mut().for_each(|x| *x *= factor);
///         Ok(())
///     });
///
/// let mut data = stream.upload(vec![1.0, 2.0]).await?;
/// stream.call(&scale, 2, (&mut data, 10.0)).await?;
/// stream.call(&scale.only("rust")?, 2, (&mut data, 3.0)).await?;
/// assert_eq!(stream.download(&data).await?, [30.0, 60.0]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct Routine<S: Signature> {
    name: Arc<str>,
    implementations: Arc<Vec<Arc<Implementation<S>>>>,
}

struct Implementation<S: Signature> {
    label: String,
    code: Code<S>,
}

pub(super) enum Code<S: Signature> {
    Kernel(Kernel<S>),
    Closure(Closure<S>),
}

impl<S: Signature> Routine<S> {
    /// A routine with no implementation yet. Errors give its `name`.
    ///
    /// ```
    /// use async_hip::{In, Out, Routine};
    ///
    /// let blur = Routine::<(In<[u8]>, Out<[u8]>)>::new("blur");
    /// assert_eq!(blur.name(), "blur");
    /// ```
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into().into(),
            implementations: Arc::default(),
        }
    }

    /// Adds a kernel, of any device. Several implementations may have one label, as when one
    /// source is compiled for several devices. See [`Routine`] for an example.
    #[must_use]
    pub fn with_kernel(self, label: impl Into<String>, kernel: Kernel<S>) -> Self {
        self.with(label.into(), Code::Kernel(kernel))
    }

    /// Adds a closure, which serves any device. [`Param`](crate::Param) says what it gets for each
    /// argument. It does not see the call's shape: pass a count that it needs as a value.
    ///
    /// It runs on a thread of the library's, while its stream stands still. On a CPU device it
    /// works on the buffers themselves. On a GPU all its slices are copied to the host, and the
    /// mutable ones back. If it blocks on an operation that waits for its own call, it is unwound
    /// from that wait, and the call fails with [`Error::Cycle`].
    ///
    /// Its error or panic fails the call and poisons the mutable slices.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// use async_hip::{Error, In, Out, Routine};
    ///
    /// let parse = Routine::<(In<[u8]>, Out<[u32]>)>::new("parse")
    ///     .with_closure("rust", |(text, number)| {
    ///         number.fill(str::from_utf8(text)?.parse()?);
    ///         Ok(())
    ///     });
    ///
    /// let text = stream.upload(b"42!".to_vec()).await?;
    /// let mut number = stream.zeros(1).await?;
    /// stream.call(&parse, 1, (&text.slice(..2)?, &mut number)).await?;
    /// assert_eq!(stream.download(&number).await?, [42]);
    ///
    /// let failed = stream.call(&parse, 1, (&text, &mut number)).await;
    /// assert!(matches!(failed, Err(Error::ClosureFailed { .. })));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[must_use]
    pub fn with_closure(
        self,
        label: impl Into<String>,
        closure: impl for<'a> Fn(
            S::HostArgs<'a>,
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self
    where
        S: Send,
    {
        let closure = Closure::new(self.name.clone(), closure);
        self.with(label.into(), Code::Closure(closure))
    }

    fn with(mut self, label: String, code: Code<S>) -> Self {
        Arc::make_mut(&mut self.implementations).push(Arc::new(Implementation { label, code }));
        self
    }

    /// The name that it was given. See [`new`](Self::new) for an example.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Each label once, in the order in which they were added.
    ///
    /// ```
    /// let wait = async_hip::Routine::<()>::new("wait")
    ///     .with_closure("spin", |()| Ok(()))
    ///     .with_closure("sleep", |()| Ok(()));
    /// assert!(wait.labels().eq(["spin", "sleep"]));
    /// ```
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        let all = &self.implementations;
        let is_first = |at: &usize| all[..*at].iter().all(|i| i.label != all[*at].label);
        (0..all.len()).filter(is_first).map(|at| &*all[at].label)
    }

    /// The same routine with only the implementations that have `label`.
    ///
    /// # Errors
    ///
    /// [`Error::NoImplementation`] if there are none.
    ///
    /// # Examples
    ///
    /// ```
    /// let wait = async_hip::Routine::<()>::new("wait")
    ///     .with_closure("spin", |()| Ok(()))
    ///     .with_closure("sleep", |()| Ok(()));
    /// assert!(wait.only("sleep")?.labels().eq(["sleep"]));
    /// assert!(wait.only("yield").is_err());
    /// # Ok::<(), async_hip::Error>(())
    /// ```
    pub fn only(&self, label: &str) -> Result<Self> {
        let labelled = self.implementations.iter().filter(|i| i.label == label);
        let labelled: Vec<_> = labelled.cloned().collect();
        if labelled.is_empty() {
            return Err(self.lacks(format_args!("is labelled `{label}`")));
        }
        Ok(Self {
            name: self.name.clone(),
            implementations: Arc::new(labelled),
        })
    }

    /// The label of the implementation that a call on `device` gets.
    ///
    /// # Errors
    ///
    /// [`Error::NoImplementation`] if it has neither a kernel on that device nor a closure.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let idle = async_hip::Routine::<()>::new("idle").with_closure("rust", |()| Ok(()));
    /// assert_eq!(idle.label_for(&gpu)?, "rust");
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn label_for(&self, device: &Device) -> Result<&str> {
        Ok(&self.choose(device)?.label)
    }

    pub(super) fn code_for(&self, device: &Device) -> Result<&Code<S>> {
        Ok(&self.choose(device)?.code)
    }

    fn choose(&self, device: &Device) -> Result<&Implementation<S>> {
        let all = || self.implementations.iter().map(|i| &**i);
        let kernel = all().find(|i| match &i.code {
            Code::Kernel(kernel) => Arc::ptr_eq(kernel.untyped.function.engine(), device.engine()),
            Code::Closure(_) => false,
        });
        kernel
            .or_else(|| all().find(|i| matches!(i.code, Code::Closure(_))))
            .ok_or_else(|| self.lacks(format_args!("runs on {}", device.id())))
    }

    fn lacks(&self, wanted: fmt::Arguments<'_>) -> Error {
        let known = Vec::from_iter(self.implementations.iter().map(|i| format!("{i:?}")));
        let known = if known.is_empty() {
            "none".to_owned()
        } else {
            known.join(", ")
        };
        Error::NoImplementation {
            routine: self.name().to_owned(),
            reason: format!("{wanted} (it has {known})"),
        }
    }
}

impl<S: Signature> Clone for Routine<S> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            implementations: self.implementations.clone(),
        }
    }
}

impl<S: Signature> fmt::Debug for Routine<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Routine")
            .field("name", &self.name)
            .field("implementations", &self.implementations)
            .finish()
    }
}

impl<S: Signature> fmt::Debug for Implementation<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.code {
            Code::Kernel(kernel) => {
                let device = kernel.untyped.function.engine().info().id;
                write!(f, "kernel `{}` on {device}", self.label)
            }
            Code::Closure(_) => write!(f, "closure `{}`", self.label),
        }
    }
}
