//! How urgent a stream's work is.

/// Whose work a device starts first when several streams have some ready.
///
/// It is a hint, and orders nothing: blocks that are running finish, and a GPU's copies may
/// ignore it. It has no effect at all on ROCm releases from July 2026 on.
///
/// ```
/// use async_hip::Priority;
///
/// assert!(Priority::High > Priority::default());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// The device's lowest. On NVIDIA that is the default, so it equals [`Normal`](Self::Normal).
    Low,
    /// The driver's default, which other libraries' streams usually have too.
    #[default]
    Normal,
    /// The device's highest.
    High,
}
