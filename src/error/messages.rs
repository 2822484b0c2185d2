//! The parts of error messages that depend on a variant's fields.

use std::fmt::Display;

pub(super) fn advice_on_kernel(kernel: &str, is_task: bool) -> String {
    if is_task {
        return "; that is a task, so bind it with `Module::task`".to_owned();
    }
    if !kernel.contains('<') {
        return String::new();
    }
    format!("; to get this instance, compile with `Source::instantiate({kernel:?})`")
}

pub(super) fn advice_on_task(is_kernel: bool) -> &'static str {
    if is_kernel {
        "; that is a kernel, so bind it with `Module::kernel`"
    } else {
        ""
    }
}

pub(super) fn why_missing(is_present: bool, tried: &[String]) -> String {
    if is_present {
        format!("cannot be used: passed over {}", list(tried))
    } else {
        format!("was not found (tried {})", list(tried))
    }
}

/// What poison names for as long as no operation has read the unwritten memory.
pub(super) const SCRATCH: &str = "scratch";

pub(super) fn why_poisoned(operation: &str, cause: &impl Display, is_unwritten: bool) -> String {
    if is_unwritten && operation == SCRATCH {
        cause.to_string()
    } else {
        format!("an earlier operation on this data failed (`{operation}`): {cause}")
    }
}

pub(super) fn list(names: &[String]) -> String {
    if names.is_empty() {
        "none".to_owned()
    } else {
        names.join(", ")
    }
}
