//! What one node does, and what it owns.

use std::mem::discriminant;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::{SmallVec, smallvec};

use crate::backend::{Direction, Geometry, RawCopy, Step};
use crate::device::Owner;
use crate::error::{Error, Result};
use crate::kernel::{ArgumentBytes, Function, PreparedLaunch, UntypedKernel};
use crate::memory::{DeviceSlice, PinnedBuffer, Region, Use};
use crate::runtime::{Engine, Hold, Mode};
use crate::stream::{Fill, check_lengths};

/// It holds its memory and its module as a queued operation does, and owns neither.
pub(super) enum Action {
    Nothing,
    Launch {
        function: Arc<Function>,
        geometry: Geometry,
        arguments: ArgumentBytes,
        _buffers: SmallVec<[Region; 3]>,
    },
    Copy {
        from: Region,
        into: Region,
    },
    Fill(Fill),
    Upload {
        from: usize,
        into: Region,
        _memory: Hold,
    },
    Download(Region),
}

/// Two actions of one node can replace each other in the driver if these are equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Form {
    pub steps: usize,
    fills: usize,
}

impl Action {
    /// What the driver must do, in this order. A download goes to the address `landing`.
    pub(super) fn steps(&self, landing: usize) -> SmallVec<[Step<'_>; 1]> {
        let copy = |direction, from, to, bytes| {
            smallvec![Step::Copy(RawCopy {
                direction,
                from,
                to,
                bytes
            })]
        };
        match self {
            Self::Nothing => SmallVec::new(),
            Self::Launch {
                function,
                geometry,
                arguments,
                ..
            } => smallvec![Step::Launch {
                function: function.raw(),
                geometry: *geometry,
                arguments,
            }],
            Self::Copy { from, into } => copy(
                Direction::WithinDevice,
                from.address(),
                into.address(),
                into.bytes(),
            ),
            Self::Fill(fill) => fill.steps().collect(),
            Self::Upload { from, into, .. } => {
                copy(Direction::HostToDevice, *from, into.address(), into.bytes())
            }
            Self::Download(from) => copy(
                Direction::DeviceToHost,
                from.address(),
                landing,
                from.bytes(),
            ),
        }
    }

    /// Whether some driver may refuse to put `new` in this one's place: CUDA a fill of another
    /// size, and HIP a kernel whose shape the old one does not allow.
    pub(super) fn may_refuse(&self, new: &Self) -> bool {
        let outline = |step: Step<'_>| match step {
            Step::Launch { function, .. } => (Some(function), None),
            Step::Fill { pattern, count, .. } => (None, Some((discriminant(&pattern), count))),
            Step::Copy(_) => (None, None),
        };
        let outlines =
            |action: &Self| SmallVec::<[_; 1]>::from_iter(action.steps(0).into_iter().map(outline));
        outlines(self) != outlines(new)
    }

    pub(super) fn form(&self) -> Form {
        let steps = self.steps(0);
        let fills = steps.iter().filter(|s| matches!(s, Step::Fill { .. }));
        Form {
            steps: steps.len(),
            fills: fills.count(),
        }
    }
}

/// An action that has passed every check, with the owners of what it needs.
pub(super) struct Recorded {
    pub action: Arc<Action>,
    /// None is empty.
    pub uses: Vec<Use>,
    pub kernel: Option<UntypedKernel>,
    pub source: Option<Source>,
}

/// The host's side of an upload.
pub(super) struct Source {
    /// While this is shared, nobody can write the elements.
    pub buffer: Hold,
    pub memory: Owner,
}

impl Recorded {
    pub(super) fn launch(engine: &Engine, launch: PreparedLaunch) -> Result<Self> {
        let PreparedLaunch {
            kernel,
            geometry,
            arguments,
            mut uses,
        } = launch;
        engine.check_owns("kernel", kernel.function.engine())?;
        let Some(geometry) = geometry else {
            return Ok(Self::new(Action::Nothing, Vec::new()));
        };
        uses.retain(|used| used.region.bytes() > 0);
        let action = Action::Launch {
            function: kernel.function.clone(),
            geometry,
            arguments,
            _buffers: uses.iter().map(|used| used.region.clone()).collect(),
        };
        Ok(Self {
            kernel: Some(kernel),
            ..Self::new(action, uses)
        })
    }

    pub(super) fn copy<T: Pod>(
        engine: &Engine,
        into: &DeviceSlice<T>,
        from: &DeviceSlice<T>,
    ) -> Result<Self> {
        check_lengths(from.len(), into.len())?;
        let (from, into) = (from.region(), into.region());
        if from
            .access(Mode::Read)
            .clashes_with(&into.access(Mode::Overwrite))
        {
            return Err(Error::Overlap);
        }
        let action = Action::Copy {
            from: from.clone(),
            into: into.clone(),
        };
        Self::over(
            engine,
            action,
            &[(from, Mode::Read), (into, Mode::Overwrite)],
        )
    }

    pub(super) fn fill<T: Pod>(engine: &Engine, slice: &DeviceSlice<T>, value: T) -> Result<Self> {
        let fill = Fill::new(slice.region(), bytemuck::bytes_of(&value));
        Self::over(
            engine,
            Action::Fill(fill),
            &[(slice.region(), Mode::Overwrite)],
        )
    }

    pub(super) fn upload<T: Pod + Send + Sync>(
        engine: &Engine,
        into: &DeviceSlice<T>,
        from: Arc<PinnedBuffer<T>>,
    ) -> Result<Self> {
        check_lengths(from.len(), into.len())?;
        let (id, uses) = (engine.info().id, [(into.region(), Mode::Overwrite)]);
        if from.is_empty() {
            return Self::over(engine, Action::Nothing, &uses);
        }
        let Some(memory) = from.owner_for(id.backend()).cloned() else {
            return Err(Error::WrongDevice {
                what: "pinned buffer",
                found: "another backend".to_owned(),
                expected: id.to_string(),
            });
        };
        let action = Action::Upload {
            from: from.as_ptr().expose_provenance(),
            into: into.region().clone(),
            _memory: memory.allocation().clone(),
        };
        Ok(Self {
            source: Some(Source {
                buffer: from,
                memory,
            }),
            ..Self::over(engine, action, &uses)?
        })
    }

    pub(super) fn download<T: Pod>(engine: &Engine, from: &DeviceSlice<T>) -> Result<Self> {
        let from = from.region();
        Self::over(
            engine,
            Action::Download(from.clone()),
            &[(from, Mode::Read)],
        )
    }

    /// An action on regions of one length.
    fn over(engine: &Engine, action: Action, uses: &[(&Region, Mode)]) -> Result<Self> {
        for (region, _) in uses {
            engine.check_owns("buffer", region.engine())?;
        }
        if uses[0].0.bytes() == 0 {
            return Ok(Self::new(Action::Nothing, Vec::new()));
        }
        let uses = uses.iter().map(|&(region, mode)| Use::new(region, mode));
        Ok(Self::new(action, uses.collect()))
    }

    fn new(action: Action, uses: Vec<Use>) -> Self {
        Self {
            action: Arc::new(action),
            uses,
            kernel: None,
            source: None,
        }
    }

    pub(super) fn is_host_copy(&self) -> bool {
        matches!(*self.action, Action::Upload { .. } | Action::Download(_))
    }
}
