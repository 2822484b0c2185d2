//! Folders of files, and kernels that give one number.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use async_hip::{Device, Module, Out, Shape, Source};
use tempfile::TempDir;

/// A kernel named `value`, on one line, that gives `expression`.
pub fn giving(expression: &str) -> String {
    format!("__global__ void value(int *out, size_t) {{ *out = {expression}; }}")
}

pub async fn uncached() -> Device {
    Device::builder().no_cache().open("best").await.unwrap()
}

pub async fn cached_in(folder: &Path) -> Device {
    let settings = Device::builder().cache_dir(folder);
    settings.open("best").await.unwrap()
}

pub async fn value_of(gpu: &Device, source: impl Into<Source>) -> i32 {
    let module = gpu.compile(source).await;
    run(gpu, &module.unwrap_or_else(|e| panic!("{e}")), "value").await
}

pub async fn run(gpu: &Device, module: &Module, name: &str) -> i32 {
    // SAFETY: each kernel here writes one element, and is given one.
    let kernel = unsafe { module.kernel::<(Out<[i32]>,)>(name) }.unwrap();
    let stream = gpu.stream();
    let mut out = stream.zeros::<i32>(1).await.unwrap();
    let launch = stream.launch(&kernel, Shape::new(1, 1), (&mut out,));
    launch.await.unwrap();
    stream.download(&out).await.unwrap()[0]
}

/// Whether `log` has that place, in any compiler's style.
pub fn points_to(log: &str, file: &str, line: usize) -> bool {
    log.contains(&format!("{file}:{line}:")) || log.contains(&format!("{file}({line})"))
}

/// A cache's files, each with its inode, which changes when it is written again.
pub fn entries(folder: &Path) -> BTreeMap<PathBuf, u64> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let with_inode = |file: fs::DirEntry| (file.path(), file.metadata().unwrap().ino());
    files.map(with_inode).collect()
}

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("my kernels é ").unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }
}
