//! Makes and converts errors, and gives a failed upload's data back.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::messages::SCRATCH;
use super::{Error, HoldsData, Unsent};

impl Error {
    /// Takes back the data of a failed [`upload`](crate::Stream::upload), for another try. `H` is
    /// the type that was passed to it.
    ///
    /// The errors after which a retry can succeed have the data: [`OutOfMemory`](Self::OutOfMemory),
    /// [`Overloaded`](Self::Overloaded) and [`Driver`](Self::Driver). So do those from
    /// [`Transfer::detach`](crate::Transfer::detach).
    ///
    /// Clones of the error share the data, and only the first call with the right type gets it. It
    /// is only in the error from the upload's own future or handle, and never in the cause of
    /// [`Poisoned`](Self::Poisoned).
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let small = async_hip::Device::builder().memory_limit(1 << 20).open("cpu").await?;
    /// let error = small.stream().upload(vec![7_u8; 2 << 20]).await.unwrap_err();
    ///
    /// let data: Vec<u8> = error.take_data().expect("it ran out of memory");
    /// let first_part = small.stream().upload(data[..1000].to_vec()).await?;
    /// assert_eq!(first_part.len(), 1000);
    /// assert_eq!(error.take_data::<Vec<u8>>(), None);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn take_data<H: 'static>(&self) -> Option<H> {
        let (Self::OutOfMemory { unsent, .. }
        | Self::Overloaded { unsent, .. }
        | Self::Driver { unsent, .. }) = self
        else {
            return None;
        };
        let mut holder = unsent.0.as_ref()?.lock();
        holder.slot().downcast_mut::<Option<H>>()?.take()
    }

    /// Keeps `data` if a retry can succeed, and drops it otherwise.
    pub(crate) fn give_back(&mut self, data: impl HoldsData) {
        if let Some(unsent) = self.unsent_mut() {
            unsent.0 = Some(Arc::new(Mutex::new(data)));
        }
    }

    /// For a copy that the library keeps.
    pub(crate) fn without_data(mut self) -> Self {
        if let Some(unsent) = self.unsent_mut() {
            unsent.0 = None;
        }
        self
    }

    fn unsent_mut(&mut self) -> Option<&mut Unsent> {
        match self {
            Self::OutOfMemory { unsent, .. }
            | Self::Overloaded { unsent, .. }
            | Self::Driver { unsent, .. } => Some(unsent),
            _ => None,
        }
    }

    pub(crate) fn io(path: impl Into<PathBuf>, cause: std::io::Error) -> Self {
        Self::Io {
            path: path.into(),
            cause: Arc::new(cause),
        }
    }

    pub(crate) fn invalid_module(reason: impl Into<String>) -> Self {
        Self::InvalidModule {
            reason: reason.into(),
        }
    }

    /// A fault as a driver reports it. The reactor adds the device and the kernels.
    pub(crate) fn fault(reason: impl Into<String>) -> Self {
        Self::DeviceFault {
            device: "the device".to_owned(),
            reason: reason.into(),
            kernels: Vec::new(),
        }
    }

    /// This error as the end of its device.
    pub(crate) fn into_fault(self) -> Self {
        match self {
            Self::DeviceFault { .. } | Self::ShutDown | Self::Forked => self,
            other => Self::fault(other.to_string()),
        }
    }

    /// Whether it is a cancellation, or poison that one has caused.
    pub(crate) fn is_cancellation(&self) -> bool {
        match self {
            Self::Poisoned { cause, .. } => cause.is_cancellation(),
            other => matches!(other, Self::Cancelled),
        }
    }

    /// Whether nobody could tell two poisons apart. It runs none of the user's code, so a cause that
    /// may hold an error of theirs equals only itself.
    pub(crate) fn is_same_poison(&self, other: &Self) -> bool {
        let (
            Self::Poisoned { operation, cause },
            Self::Poisoned {
                operation: name,
                cause: reason,
            },
        ) = (self, other)
        else {
            return false;
        };
        let is_plain = |error: &Self| std::error::Error::source(error).is_none();
        operation == name
            && (Arc::ptr_eq(cause, reason)
                || is_plain(cause) && is_plain(reason) && cause.to_string() == reason.to_string())
    }

    /// This error of `operation`, as one that needed its data sees it.
    pub(crate) fn into_poison(self, operation: Option<&str>) -> Self {
        match self {
            // The first to read unwritten memory is the first that has failed.
            Self::Poisoned {
                operation: first,
                cause,
            } if first == SCRATCH && matches!(*cause, Self::NeverWritten) => {
                let operation = operation.map_or(first, str::to_owned);
                Self::Poisoned { operation, cause }
            }
            Self::Poisoned { .. } => self,
            cause => Self::Poisoned {
                operation: operation.unwrap_or("operation").to_owned(),
                cause: Arc::new(cause.without_data()),
            },
        }
    }

    /// The poison that scratch memory is born with.
    pub(crate) fn never_written() -> Self {
        Self::NeverWritten.into_poison(Some(SCRATCH))
    }
}
