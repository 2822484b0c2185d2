//! Whom the process runs as.

/// The user who owns the files that the process makes.
pub(crate) fn effective_user() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}
