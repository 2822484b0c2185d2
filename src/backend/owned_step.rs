//! A [`Step`] that owns its arguments, to be run or compared later.

use smallvec::SmallVec;

use super::{Geometry, Pattern, RawCopy, RawFunction, Step};

type Arguments = SmallVec<[u8; 64]>;

#[derive(Clone)]
pub(crate) enum OwnedStep {
    Launch(OwnedLaunch),
    Copy(RawCopy),
    Fill {
        address: usize,
        pattern: Pattern,
        count: usize,
    },
}

#[derive(Clone)]
pub(crate) struct OwnedLaunch {
    pub function: RawFunction,
    pub geometry: Geometry,
    pub arguments: Arguments,
}

impl OwnedStep {
    #[inline]
    pub(crate) fn new(step: Step<'_>) -> Self {
        Self::with_buffer(step, Arguments::new())
    }

    /// Reuses the heap buffer of the old step's arguments.
    pub(crate) fn replace(&mut self, step: Step<'_>) {
        let mut buffer = match self {
            Self::Launch(launch) => std::mem::take(&mut launch.arguments),
            Self::Copy(_) | Self::Fill { .. } => Arguments::new(),
        };
        buffer.clear();
        *self = Self::with_buffer(step, buffer);
    }

    #[inline]
    pub(crate) fn as_step(&self) -> Step<'_> {
        match *self {
            Self::Launch(ref launch) => Step::Launch {
                function: launch.function,
                geometry: launch.geometry,
                arguments: &launch.arguments,
            },
            Self::Copy(copy) => Step::Copy(copy),
            Self::Fill {
                address,
                pattern,
                count,
            } => Step::Fill {
                address,
                pattern,
                count,
            },
        }
    }

    fn with_buffer(step: Step<'_>, mut buffer: Arguments) -> Self {
        match step {
            Step::Launch {
                function,
                geometry,
                arguments,
            } => {
                buffer.extend_from_slice(arguments);
                Self::Launch(OwnedLaunch {
                    function,
                    geometry,
                    arguments: buffer,
                })
            }
            Step::Copy(copy) => Self::Copy(copy),
            Step::Fill {
                address,
                pattern,
                count,
            } => Self::Fill {
                address,
                pattern,
                count,
            },
        }
    }
}
