//! Builds and loads the plain C++ loops.

use std::ffi::c_int;
use std::process::Command;
use std::{env, fs};

use libloading::Library;

use crate::Result;

/// Those of the CPU backend's flags that bear on a loop's code.
const FLAGS: &[&str] = &[
    "-std=gnu++17",
    "-O3",
    "-fPIC",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fstack-clash-protection",
];

/// Takes two inputs, an output, the problem's size and a number of threads.
pub type Loop = unsafe extern "C" fn(*const f32, *const f32, *mut f32, c_int, c_int);

pub fn build() -> Result<Library> {
    let folder = tempfile::tempdir()?;
    let [source, library] = ["loops.cpp", "loops.so"].map(|name| folder.path().join(name));
    fs::write(&source, include_str!("loops.cpp"))?;
    let compiler = env::var("CXX").unwrap_or_default();
    let mut words = compiler.split_whitespace();
    let status = Command::new(words.next().unwrap_or("c++"))
        .args(words)
        .args(FLAGS)
        .args(["-shared", "-pthread", "-o"])
        .args([&library, &source])
        .status()?;
    if !status.success() {
        return Err(format!("the plain loops did not compile ({status})").into());
    }
    // SAFETY: the library is our own source, which has no constructors.
    Ok(unsafe { Library::new(&library) }?)
}
