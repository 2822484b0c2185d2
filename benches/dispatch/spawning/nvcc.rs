//! Builds the baseline while the benchmark runs, so that building the benchmark needs no toolkit.

use std::fs;
use std::io::ErrorKind;
use std::process::Command;

use crate::Result;

/// A cubin that is linked with the device runtime, or `None` if there is no `nvcc` on the path.
pub fn linked_cubin(source: &str, architecture: &str) -> Result<Option<Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    let [input, output] = ["baseline.cu", "baseline.cubin"].map(|name| folder.path().join(name));
    fs::write(&input, source)?;
    let ran = Command::new("nvcc")
        .arg(format!("-arch={architecture}"))
        .args(["-rdc=true", "-dlink", "-cubin", "-lcudadevrt", "-o"])
        .args([&output, &input])
        .output();
    match ran {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(format!("nvcc did not start: {error}").into()),
        Ok(ran) if ran.status.success() => Ok(Some(fs::read(output)?)),
        Ok(ran) => Err(format!("nvcc failed: {}", String::from_utf8_lossy(&ran.stderr)).into()),
    }
}
