//! Tests of the backend that need no GPU. `.ci/check-vendors` runs the ignored ones.

mod binding;
mod graphs;
mod installations;
mod loading;
mod memory;
mod mock;
mod modules;
mod ordering;

use std::env;
use std::path::Path;

use crate::sys::child_test;

/// Runs the calling test again in a process of its own, which alone runs `body`, since a process
/// loads each runtime only once.
fn in_child(libraries: &[&Path], variables: &[(&str, &str)], body: impl FnOnce()) {
    let path = env::join_paths(libraries).unwrap();
    let variables = variables
        .iter()
        .map(|&(name, value)| (name, value.as_ref()));
    child_test::output_of(variables.chain([("ASYNC_HIP_LIBRARY_PATH", &*path)]), body);
}

#[track_caller]
fn assert_mentions(error: &crate::Error, phrases: &[&str]) {
    let text = error.to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is not in: {text}");
    }
}
