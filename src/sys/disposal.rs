//! Runs users' destructors where they can do no harm.

use std::mem::ManuallyDrop;
use std::sync::LazyLock;

use super::{DriverCall, Workers};

static DROPPER: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-drop", 1));

/// Drops `value` on a thread that holds no lock, where it may block, panic or call the library.
/// It is leaked if no thread can be had, and after a fork or an exit.
pub(crate) fn drop_elsewhere<T: Send + 'static>(value: T) {
    let value = ManuallyDrop::new(value);
    if super::is_forked() {
        return;
    }
    DROPPER.run(move || {
        // The value may own a handle of a vendor's library.
        if let Ok(_call) = DriverCall::begin() {
            drop(ManuallyDrop::into_inner(value));
        }
    });
}
