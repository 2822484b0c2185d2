//! Kernel source on its way to a compiler.

/// HIP or CUDA C++ source text, with the name that compiler messages give it.
///
/// Strings convert into it, so most programs never name this type.
///
/// ```
/// let source = async_hip::Source::new("__global__ void nothing() {}").named("nothing.hip");
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Source {
    /// Source named `kernel.hip`.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            name: "kernel.hip".to_owned(),
            text: text.into(),
        }
    }

    /// Sets the name that appears in compiler messages. No file is read.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// The `#line` directive that gives the text its own name and line numbers after a prelude.
    pub(crate) fn line_directive(&self) -> String {
        let name: String = self
            .name
            .chars()
            .map(|c| match c {
                '"' | '\\' => '_',
                _ if c.is_control() => '_',
                _ => c,
            })
            .collect();
        format!("#line 1 \"{name}\"\n")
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
