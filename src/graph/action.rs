//! What one node does, and what it owns.

use std::sync::Arc;

use bytemuck::Pod;
use smallvec::{SmallVec, smallvec};

use crate::backend::{RawFunction, Step};
use crate::device::Owner;
use crate::error::{Error, Result};
use crate::kernel::{PreparedLaunch, UntypedKernel};
use crate::memory::{DeviceSlice, PinnedBuffer, Region, Use};
use crate::runtime::{Engine, Fill, Hold, Launch, Mode, Route};
use crate::stream::check_lengths;

/// It holds its memory and its module as a queued operation does, and owns neither.
pub(super) enum Action {
    Nothing,
    Launch {
        launch: Launch,
        _buffers: SmallVec<[Region; 3]>,
    },
    Copy(Route),
    Fill(Fill),
    Upload {
        route: Route,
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
        match self {
            Self::Nothing => SmallVec::new(),
            Self::Launch { launch, .. } => smallvec![launch.step()],
            Self::Copy(route) | Self::Upload { route, .. } => smallvec![Step::Copy(route.raw())],
            Self::Fill(fill) => fill.steps().collect(),
            Self::Download(from) => smallvec![Step::Copy(Route::down(from, landing).raw())],
        }
    }

    pub(super) fn kernel(&self) -> Option<RawFunction> {
        match self {
            Self::Launch { launch, .. } => Some(launch.kernel.raw),
            _ => None,
        }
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
            launch: Launch {
                kernel: kernel.function.code.clone(),
                geometry,
                arguments,
                may_batch: false,
            },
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
        let action = Action::Copy(Route::between(from, into));
        Self::over(
            engine,
            action,
            &[(from, Mode::Read), (into, Mode::Overwrite)],
        )
    }

    pub(super) fn fill<T: Pod>(engine: &Engine, slice: &DeviceSlice<T>, value: T) -> Result<Self> {
        let fill = Fill::new(
            slice.region().location(),
            slice.region().bytes(),
            bytemuck::bytes_of(&value),
        );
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
            route: Route::up(from.as_ptr().expose_provenance(), into.region()),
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
