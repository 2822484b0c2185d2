//! The layout of a kernel's arguments.

/// One parameter's place in a kernel's argument buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub offset: usize,
    pub size: usize,
    pub kind: ParameterKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParameterKind {
    Pointer,
    Value,
    /// The image does not say.
    Unknown,
}
