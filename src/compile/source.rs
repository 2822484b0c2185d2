//! Kernel source, and how it is to be compiled.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use super::Backend;

/// HIP or CUDA C++, with the headers, macros, options and template instances that it needs.
///
/// Strings convert into it, so most programs never name this type. Its methods only take notes:
/// files are read, and mistakes reported, when it is compiled.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let text = r#"
///     #include "scale.h"
///     template <class T> __global__ void grow(T *value) { *value = scale(*value); }
/// "#;
/// let source = async_hip::Source::new(text)
///     .header("scale.h", "template <class T> __device__ T scale(T x) { return FACTOR * x; }")
///     .define("FACTOR", 3)
///     .instantiate("grow<float>");
/// assert_eq!(gpu.compile(source).await?.kernel_names(), ["grow<float>"]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Source {
    pub(crate) name: String,
    pub(super) origin: Origin,
    pub(super) defines: Vec<(String, String)>,
    pub(super) headers: BTreeMap<String, Vec<u8>>,
    pub(super) include_dirs: Vec<PathBuf>,
    /// Each with the only backend that it is for, if any.
    pub(super) options: Vec<(Option<Backend>, String)>,
    pub(super) instances: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    Text(String),
    File(PathBuf),
}

impl Source {
    /// Source named `kernel.hip`.
    ///
    /// ```
    /// let source = async_hip::Source::new("__global__ void nothing() {}");
    /// ```
    pub fn new(text: impl Into<String>) -> Self {
        Self::with_origin("kernel.hip".to_owned(), Origin::Text(text.into()))
    }

    /// The source in a file, named after its path. Its folder is searched for includes.
    ///
    /// Compiling reads it, and fails with [`Error::Io`](crate::Error::Io) if it cannot.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let module = gpu.compile(async_hip::Source::file("kernels/module_launch.hip")).await?;
    /// assert_eq!(module.kernel_names(), ["diverge"]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::with_origin(path.display().to_string(), Origin::File(path))
    }

    fn with_origin(name: String, origin: Origin) -> Self {
        Self {
            name,
            origin,
            defines: Vec::new(),
            headers: BTreeMap::new(),
            include_dirs: Vec::new(),
            options: Vec::new(),
            instances: Vec::new(),
        }
    }

    /// Sets the name that appears in compiler messages. No file is read.
    ///
    /// ```
    /// let source = async_hip::Source::new("__global__ void nothing() {}").named("nothing.hip");
    /// ```
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Defines a macro, as a `#define` before the first line would. The last value for a name wins.
    ///
    /// Compiling fails with [`Error::InvalidSetting`](crate::Error::InvalidSetting) unless the name
    /// is an identifier, with or without parameters, and the value is one line.
    ///
    /// ```
    /// let source = async_hip::Source::new("__global__ void f(T *out) { *out = TWICE(N); }")
    ///     .define("T", "unsigned int")
    ///     .define("N", 16)
    ///     .define("TWICE(x)", "(2 * (x))");
    /// ```
    pub fn define(mut self, name: impl Into<String>, value: impl fmt::Display) -> Self {
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// Supplies a header from memory, as a string or as bytes. It comes before any
    /// [folder](Self::include_dir), and the last text for a name wins.
    ///
    /// Compiling fails with [`Error::InvalidSetting`](crate::Error::InvalidSetting) unless the name
    /// is a relative path that does not lead upwards.
    ///
    /// ```
    /// let source = async_hip::Source::new("#include <sizes/tile.h>")
    ///     .header("sizes/tile.h", "constexpr int TILE = 16;");
    /// ```
    pub fn header(mut self, name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        self.headers.insert(name.into(), text.as_ref().to_vec());
        self
    }

    /// Adds a folder to search for includes, after those added before. It need not exist.
    ///
    /// The headers that this library supplies, such as `<hip/hip_runtime.h>`, come before it.
    ///
    /// ```
    /// let source = async_hip::Source::file("kernels/blur.hip").include_dir("third party/include");
    /// ```
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(folder.into());
        self
    }

    /// Passes one argument to whichever compiler runs. `-D`, `-U`, `-I` and `-std=` suit them all;
    /// for the rest there is [`option_for`](Self::option_for).
    ///
    /// Compiling fails with [`Error::Compile`](crate::Error::Compile) if the compiler rejects it.
    /// Options that would change the target or the kind of output, or that could end the process
    /// (such as `-mllvm`), give [`Error::InvalidSetting`](crate::Error::InvalidSetting).
    ///
    /// ```
    /// let source = async_hip::Source::file("kernels/blur.hip").option("-std=c++20");
    /// ```
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push((None, option.into()));
        self
    }

    /// An [`option`](Self::option) for one backend's compiler, which the others ignore.
    ///
    /// ```
    /// use async_hip::{Backend, Source};
    ///
    /// let source = Source::file("kernels/blur.hip")
    ///     .option_for(Backend::Hip, "-ffast-math")
    ///     .option_for(Backend::Cuda, "--use_fast_math");
    /// ```
    pub fn option_for(mut self, backend: Backend, option: impl Into<String>) -> Self {
        self.options.push((Some(backend), option.into()));
        self
    }

    /// Compiles an instance of a kernel template, named as C++ after the source's last line would
    /// name it. [`Module::kernel`](crate::Module::kernel) then finds it by that name, with any
    /// spacing.
    ///
    /// Compiling fails with [`Error::Compile`](crate::Error::Compile) unless it names one kernel,
    /// or with [`Error::InvalidSetting`](crate::Error::InvalidSetting) if it is no name at all.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let text = "template <class T, int N = 16> __global__ void tile(T *out) { *out = N; }";
    /// let module = gpu.compile(async_hip::Source::new(text).instantiate("tile<float>")).await?;
    /// module.untyped_kernel("tile<float>")?;
    /// module.untyped_kernel("tile<float,16>")?;
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn instantiate(mut self, kernel: impl Into<String>) -> Self {
        self.instances.push(kernel.into());
        self
    }
}

impl From<&str> for Source {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<&String> for Source {
    fn from(text: &String) -> Self {
        Self::new(text)
    }
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}
