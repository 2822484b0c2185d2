//! The one error type.

mod closure;
mod messages;
mod methods;
mod unsent;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use closure::AnyError;
pub use closure::ClosureError;
use messages::{advice_on_kernel, advice_on_task, list, why_missing, why_poisoned};
pub(crate) use unsent::{HoldsData, Unsent};

/// A result whose error is, unless stated, this crate's [`Error`].
///
/// ```
/// fn second_gpu() -> async_hip::Result<async_hip::DeviceId> {
///     "cuda:1".parse()
/// }
/// assert_eq!(second_gpu()?.index(), 1);
/// # Ok::<(), async_hip::Error>(())
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong.
///
/// Only [`DeviceFault`](Self::DeviceFault), [`ShutDown`](Self::ShutDown) and
/// [`Forked`](Self::Forked) are final. After any other error the device goes on working.
///
/// Variants and their fields may be added, so match them with `{ .. }`, as in `Error::Overlap { .. }`.
/// Messages, and the text in fields, are for people and may change, except for names: those of
/// devices, which parse as a [`DeviceId`](crate::DeviceId), of kernels, and of the kinds of memory
/// and of operation.
///
/// ```
/// # futures::executor::block_on(async {
/// # let stream = async_hip::Device::best().await?.stream();
/// use async_hip::Error;
///
/// let mut buffer = stream.zeros::<u8>(2).await?;
/// let refused = stream.upload_into(&mut buffer, [1, 2, 3]).detach();
/// assert!(matches!(refused, Err(Error::LengthMismatch { from: 3, into: 2, .. })));
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A vendor's runtime library is not installed, or cannot be loaded.
    #[error("{library} {}; {advice}", why_missing(*.is_present, .tried))]
    #[non_exhaustive]
    DriverMissing {
        /// What was looked for.
        library: &'static str,
        /// Each name or path that was tried, with the reason where a file was passed over.
        tried: Vec<String>,
        /// What to install or set.
        advice: &'static str,
        #[doc(hidden)]
        is_present: bool,
    },

    /// A vendor's runtime or device is present, but too old or incomplete.
    #[error("{library} cannot be used: {reason}")]
    #[non_exhaustive]
    DriverUnsupported {
        /// The runtime.
        library: &'static str,
        /// What it lacks, or each file that was passed over and why, and what to do.
        reason: String,
    },

    /// No device matches the selector.
    #[error("no device matches `{wanted}` (found {})", list(.found))]
    #[non_exhaustive]
    NoDevice {
        /// The selector.
        wanted: String,
        /// The devices that there are.
        found: Vec<String>,
    },

    /// A device selector, an environment variable or a setting has a value that makes no sense.
    #[error("invalid {what} `{value}`: expected {expected}")]
    #[non_exhaustive]
    InvalidSetting {
        /// What was being set.
        what: &'static str,
        /// The value given.
        value: String,
        /// What would be accepted.
        expected: &'static str,
    },

    /// The compiler that the backend needs is not installed.
    #[error("{compiler} was not found (tried {}); {advice}", list(.tried))]
    #[non_exhaustive]
    CompilerMissing {
        /// What was looked for.
        compiler: &'static str,
        /// Each name or path that was tried, with the reason where a file was passed over.
        tried: Vec<String>,
        /// What to install or set.
        advice: &'static str,
    },

    /// Kernel source did not compile.
    #[error("{name} did not compile:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The name of the source.
        name: String,
        /// The compiler's messages, with the source's own line numbers.
        log: String,
    },

    /// Precompiled bytes are not a module for this device.
    #[error("not a module for this device: {reason}")]
    #[non_exhaustive]
    InvalidModule {
        /// What is wrong with them.
        reason: String,
    },

    /// A module cannot be unloaded while other handles refer to it.
    #[error(
        "the module is still used by {handles} other kernel, global or module handles, counting those that graphs keep"
    )]
    #[non_exhaustive]
    ModuleInUse {
        /// How many other handles there are.
        handles: usize,
    },

    /// The module has no kernel of that name, or several.
    #[error("the module has no kernel named `{name}`, or several (it has {}){}", list(.known), advice_on_kernel(.name, *.is_task))]
    #[non_exhaustive]
    UnknownKernel {
        /// The name asked for.
        name: String,
        /// The names that would work.
        known: Vec<String>,
        /// Whether the module has a task of that name.
        is_task: bool,
    },

    /// The module has no task of that name, or several.
    #[error("the module has no task named `{name}`, or several (it has {}){}", list(.known), advice_on_task(*.is_kernel))]
    #[non_exhaustive]
    UnknownTask {
        /// The name asked for.
        name: String,
        /// The names that would work.
        known: Vec<String>,
        /// Whether a GPU task was asked for, and the module has a kernel of that name.
        is_kernel: bool,
    },

    /// The module has no global of that name.
    #[error("the module has no global named `{name}` (it has {})", list(.known))]
    #[non_exhaustive]
    UnknownGlobal {
        /// The name asked for.
        name: String,
        /// The names that would work.
        known: Vec<String>,
    },

    /// A signature, a list of arguments or a global's type differs from the module's.
    #[error("wrong signature for `{name}`: {reason}")]
    #[non_exhaustive]
    Signature {
        /// The kernel or global.
        name: String,
        /// The difference.
        reason: String,
    },

    /// The device, the kernel or its binding does not allow a launch shape.
    #[error("bad launch shape for `{kernel}`: {reason}")]
    #[non_exhaustive]
    LaunchShape {
        /// The kernel.
        kernel: String,
        /// The limit that the shape breaks.
        reason: String,
    },

    /// The check that a kernel's binding carries refused the launch.
    #[error("`{kernel}` refused its arguments: {reason}")]
    #[non_exhaustive]
    CheckFailed {
        /// The kernel.
        kernel: String,
        /// What the check said.
        reason: String,
    },

    /// A [`Routine`](crate::Routine) has nothing for a device, or nothing with a label. Or a CPU
    /// task was spawned that has no Rust code.
    #[error("no implementation of `{routine}` {reason}")]
    #[non_exhaustive]
    NoImplementation {
        /// The routine.
        routine: String,
        /// What was asked for, and what there is.
        reason: String,
    },

    /// A [`Routine`](crate::Routine)'s closure, or a CPU task, returned an error.
    #[error("the closure of `{routine}` failed: {cause}")]
    #[non_exhaustive]
    ClosureFailed {
        /// The routine.
        routine: String,
        /// What the closure returned. `downcast_ref` gives its own type back.
        #[source]
        cause: ClosureError,
    },

    /// A [`Routine`](crate::Routine)'s closure, or a CPU task, panicked.
    #[error("the closure of `{routine}` panicked: {message}")]
    #[non_exhaustive]
    ClosurePanicked {
        /// The routine.
        routine: String,
        /// The panic's message.
        message: String,
    },

    /// One wave of a [`Parent`](crate::Parent) spawned more than its queue holds. None of those
    /// tasks has run.
    #[error(
        "one wave of `{parent}` spawned {needed} bytes of tasks, and its queue holds {limit} \
         (`Parent::with_queue_bytes`)"
    )]
    #[non_exhaustive]
    SpawnQueueFull {
        /// The parent.
        parent: String,
        /// The size that this wave needed.
        needed: usize,
        /// The size of the queue.
        limit: usize,
    },

    /// A [`Parent`](crate::Parent)'s descendants went on spawning past its depth limit.
    #[error(
        "`{parent}` spawned more than {limit} generations of tasks (`Parent::with_depth_limit`)"
    )]
    #[non_exhaustive]
    SpawnTooDeep {
        /// The parent.
        parent: String,
        /// The limit.
        limit: usize,
    },

    /// A CPU task queued work that would change memory which one of its ancestors only reads.
    #[error("a CPU task cannot change what its parent only reads")]
    #[non_exhaustive]
    ReadOnlyInParent,

    /// The two sides of a copy differ in length.
    #[error("cannot copy {from} elements into {into}")]
    #[non_exhaustive]
    LengthMismatch {
        /// The length of the source.
        from: usize,
        /// The length of the destination.
        into: usize,
    },

    /// A range does not lie within its buffer.
    #[error("the range {start}..{end} does not lie within {len} elements")]
    #[non_exhaustive]
    OutOfRange {
        /// The start of the range.
        start: usize,
        /// The end of the range.
        end: usize,
        /// The length of the buffer.
        len: usize,
    },

    /// A slice cannot be [cast](crate::DeviceSlice::cast) to another type of element.
    #[error("cannot cast `[{from}]` to `[{into}]`: {reason}")]
    #[non_exhaustive]
    InvalidCast {
        /// The type of its elements.
        from: &'static str,
        /// The type that was asked for.
        into: &'static str,
        /// Whether its size or its alignment does not suit.
        reason: String,
    },

    /// Work that uses a buffer by its raw address was refused, because
    /// [`as_device_ptr`](crate::DeviceSlice::as_device_ptr) has returned null for that buffer.
    #[error(
        "the buffer's address was taken before its memory was allocated; await `device_ptr` instead"
    )]
    #[non_exhaustive]
    NoAddress,

    /// One operation was given the same memory twice, and would change it through one of them.
    #[error("two arguments of one operation overlap, and it would change one of them")]
    #[non_exhaustive]
    Overlap,

    /// A node of a graph cannot be used in that way.
    #[error("invalid graph node: {reason}")]
    #[non_exhaustive]
    InvalidNode {
        /// What is wrong with it.
        reason: String,
    },

    /// A buffer or kernel belongs to another device than the stream.
    #[error("the {what} is on {found}, but is needed on {expected}")]
    #[non_exhaustive]
    WrongDevice {
        /// The kind of thing that was passed.
        what: &'static str,
        /// The device that it is on.
        found: String,
        /// The device that it should be on.
        expected: String,
    },

    /// No buffer can have that many elements of that type.
    #[error(
        "{len} elements of {element_size} bytes exceed the limit of {} bytes",
        isize::MAX
    )]
    #[non_exhaustive]
    SizeOverflow {
        /// The number of elements.
        len: usize,
        /// The size of one.
        element_size: usize,
    },

    /// There is not enough memory, and none that is about to be freed would make enough.
    #[error("out of {memory} memory: {requested} bytes were requested, and {reason}")]
    #[non_exhaustive]
    OutOfMemory {
        /// Which memory: `"device"`, `"pinned"` or `"host"`.
        memory: &'static str,
        /// The size of the request.
        requested: usize,
        /// The limit that was met.
        reason: String,
        #[doc(hidden)]
        unsent: Unsent,
    },

    /// A request for [admission](crate::Admission) is larger than a limit, so no retry can help.
    #[error("{requested} {what} were requested, and the limit is {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// What the limit counts.
        what: &'static str,
        /// The size of the request.
        requested: usize,
        /// The limit.
        limit: usize,
    },

    /// A limit on pending work was reached. Nothing was queued, and a later try may succeed.
    #[error("overloaded: the limit of {limit} {what} is reached")]
    #[non_exhaustive]
    Overloaded {
        /// What the limit counts.
        what: &'static str,
        /// The limit.
        limit: usize,
        #[doc(hidden)]
        unsent: Unsent,
    },

    /// The operation was withdrawn before it ran, or a lazy copy was dropped midway.
    #[error("the operation was cancelled")]
    Cancelled,

    /// A child of a scope panicked, or failed with an error of the scope's own type. The scope
    /// has the panic or the error. If its future was dropped, the next `synchronize` gives this.
    #[error("a child of the scope failed")]
    ChildFailed,

    /// The child came after a [`Latch`](crate::Latch) that was dropped, or whose scope ended.
    #[error(
        "a latch that the task came after was never released: it was dropped, or its scope had nothing else left to wait for"
    )]
    Unreleased,

    /// The child would have come after something that waits for it. Scopes that are not nested in
    /// each other count as doing so where each would wait for what the other has yet to start.
    /// Or a CPU task's work would have waited for its own [`Parent`](crate::Parent), or a
    /// [routine](crate::Routine)'s closure blocked on work that waits for its own call.
    #[error(
        "the task would come after something that waits for it, as when a CPU task uses its \
         parent's stream, a scope's child uses a stream that is held up until that child ends, or a \
         closure blocks on work behind its own call"
    )]
    #[non_exhaustive]
    Cycle,

    /// A handle outlived its scope.
    #[error("the scope has ended, and takes no more children")]
    ScopeEnded,

    /// A parallel task or a CPU task had no tokio runtime to run on.
    #[error("parallel tasks need a tokio runtime")]
    NoRuntime,

    /// The operation needed data that a failed operation should have written, or that nothing has
    /// written yet. In the second case the cause is [`NeverWritten`](Self::NeverWritten).
    #[error("{}", why_poisoned(.operation, .cause, matches!(**cause, Self::NeverWritten)))]
    #[non_exhaustive]
    Poisoned {
        /// What failed first: the name of a kernel, a task or a routine, or else a kind of
        /// operation, such as `fill`. A replay has the names of all its kernels.
        operation: String,
        /// The first failure.
        #[source]
        cause: Arc<Error>,
    },

    /// The cause of the [poison](Self::Poisoned) that [`scratch`](crate::Device::scratch) memory
    /// is born with.
    #[error(
        "scratch memory was never written: a fill, a copy or a `WriteOnly` parameter must \
         overwrite it before anything reads it"
    )]
    #[non_exhaustive]
    NeverWritten,

    /// The device has failed for good: all pending and all later work gets this error.
    #[error("{device} has failed: {reason} (kernels in flight: {})", list(.kernels))]
    #[non_exhaustive]
    DeviceFault {
        /// The device, such as `cuda:0`.
        device: String,
        /// What the driver said.
        reason: String,
        /// The kernels that had been given to the driver and were not known to have finished.
        kernels: Vec<String>,
    },

    /// A driver call failed for a reason that no other variant covers.
    #[error("{call} failed: {message} (code {code})")]
    #[non_exhaustive]
    Driver {
        /// The driver's function.
        call: &'static str,
        /// The vendor's error number.
        code: i32,
        /// The vendor's name for it.
        message: String,
        #[doc(hidden)]
        unsent: Unsent,
    },

    /// The device was shut down, an [`Admission`](crate::Admission) was closed, or the process is
    /// exiting.
    #[error("the device is shut down")]
    ShutDown,

    /// Work was still pending at a shutdown's deadline.
    #[error("{pending} operations were still pending at the shutdown deadline")]
    #[non_exhaustive]
    ShutdownTimedOut {
        /// How many.
        pending: usize,
    },

    /// This process was forked from one that had used a device. Drivers do not survive a fork.
    #[error("devices cannot be used after a fork; start a new program instead")]
    Forked,

    /// A file could not be read or written.
    #[error("{}: {cause}", .path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said. It is part of the message, and so not the
        /// [`source`](std::error::Error::source).
        cause: Arc<std::io::Error>,
    },

    /// A thread that the work needed could not start, or panicked.
    #[error("a background thread could not start, or panicked")]
    #[non_exhaustive]
    ThreadLost,

    /// The closure of [foreign work](crate::Stream::call_foreign) returned an error.
    #[error("foreign work failed: {cause}")]
    #[non_exhaustive]
    ForeignFailed {
        /// What the closure returned. `downcast_ref` gives its own type back.
        #[source]
        cause: ClosureError,
    },

    /// The closure of [foreign work](crate::Stream::call_foreign) panicked.
    #[error("foreign work panicked: {message}")]
    #[non_exhaustive]
    ForeignPanicked {
        /// The panic's message.
        message: String,
    },

    /// A raw pointer, stream or event cannot be used.
    #[error("the {what} {value:#x} cannot be used: {reason}")]
    #[non_exhaustive]
    InvalidHandle {
        /// Which of those it is.
        what: &'static str,
        /// The pointer or handle.
        value: usize,
        /// What is wrong with it.
        reason: &'static str,
    },
}
