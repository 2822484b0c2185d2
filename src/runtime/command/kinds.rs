//! The kinds of command, and what the runtime needs to know of each.

use std::collections::BTreeSet;

use super::{Fill, Recording, Route, TaskTable, Tasks, copy_on_host};
use crate::backend::{Bound, RawStream};
use crate::error::Result;
use crate::runtime::members::Members;
use crate::runtime::{HostStep, HostStepKind, Launch};
use crate::trace::{Description, Kind, Names};

/// It is valid for the device that it is queued on. All that it refers to is kept by itself, or by
/// the holds of its operation.
pub(crate) enum Command {
    /// No work: only a place in the order.
    Marker,
    Launch(Launch),
    /// At least one byte. A host side is pinned.
    Copy {
        route: Route,
        /// A host address that the bytes go on to, once they are in the pinned memory.
        forward_to: Option<usize>,
    },
    Fill(Fill),
    Tasks(Tasks),
    Replay(Box<dyn Recording>),
    /// Quick driver calls of some other kind.
    Call {
        name: Option<String>,
        call: Box<Call>,
    },
    /// Work that another thread carries out, while the stream stands still.
    Host {
        kind: HostStepKind,
        description: Description,
        name: Option<String>,
        /// Must be quick. Absent once the step has begun.
        start: Option<Box<dyn FnOnce(HostStep) + Send>>,
    },
}

type Call = dyn FnMut(&Bound<'_>, RawStream) -> Result<()> + Send;

impl Command {
    pub(crate) fn copy(route: Route) -> Self {
        let forward_to = None;
        Self::Copy { route, forward_to }
    }

    /// # Safety
    ///
    /// `route` leads to the host, and the request holds as many bytes at `address`, which nothing
    /// else uses until the operation is done.
    pub(crate) unsafe fn forwarding_copy(route: Route, address: usize) -> Self {
        let forward_to = Some(address);
        Self::Copy { route, forward_to }
    }

    pub(crate) fn tasks(table: impl TaskTable) -> Self {
        let (table, members) = (Box::new(table), None);
        Self::Tasks(Tasks { table, members })
    }

    pub(crate) fn call(
        name: Option<String>,
        call: impl FnMut(&Bound<'_>, RawStream) -> Result<()> + Send + 'static,
    ) -> Self {
        let call = Box::new(call);
        Self::Call { name, call }
    }

    pub(crate) fn host(
        kind: HostStepKind,
        description: Description,
        name: Option<String>,
        start: impl FnOnce(HostStep) + Send + 'static,
    ) -> Self {
        Self::Host {
            kind,
            description,
            name,
            start: Some(Box::new(start)),
        }
    }

    /// What it is, for spans and timelines.
    pub(in crate::runtime) fn describe(&self) -> Description {
        match self {
            Self::Marker | Self::Call { .. } => Kind::Wait.into(),
            Self::Launch(_) => Kind::Launch.into(),
            Self::Copy { route, .. } => route.describe(),
            Self::Fill(fill) => Kind::Fill.moving(fill.bytes),
            Self::Tasks(_) => Kind::Task.into(),
            Self::Replay(_) => Kind::Replay.into(),
            Self::Host { description, .. } => *description,
        }
    }

    /// Adds the code that it runs, for a report.
    pub(in crate::runtime) fn name_kernels(&self, names: &mut BTreeSet<String>) {
        match self {
            Self::Marker | Self::Copy { .. } | Self::Fill(_) => {}
            Self::Launch(launch) => _ = names.insert(launch.kernel.name.clone()),
            Self::Tasks(tasks) => tasks.table.name_kernels(names),
            Self::Replay(replay) => names.extend(replay.kernels().iter().map(|k| k.name.clone())),
            Self::Call { name, .. } | Self::Host { name, .. } => names.extend(name.clone()),
        }
    }

    /// What an error calls it.
    pub(in crate::runtime) fn name(&self) -> String {
        let kernels = (|names: &mut _| self.name_kernels(names)).joined();
        kernels.unwrap_or_else(|| self.describe().kind.name().to_owned())
    }

    /// How many entries of the driver's queue it takes up.
    #[inline]
    pub(in crate::runtime) fn weight(&self) -> usize {
        match self {
            Self::Marker => 0,
            Self::Launch(launch) => launch.weight(),
            Self::Copy { .. } | Self::Call { .. } => 1,
            Self::Fill(fill) => fill.weight(),
            Self::Tasks(tasks) => tasks.table.weight(),
            Self::Replay(replay) => replay.weight(),
            Self::Host { kind, .. } => kind.weight(),
        }
    }

    /// Whether one of its kernels has never run, which makes submitting it a stalling call.
    #[inline]
    pub(in crate::runtime) fn may_stall(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.kernel.may_stall(),
            Self::Tasks(tasks) => tasks.table.may_stall(),
            Self::Replay(replay) => replay.kernels().iter().any(|kernel| kernel.may_stall()),
            _ => false,
        }
    }

    #[inline]
    pub(in crate::runtime) fn as_launch(&self) -> Option<&Launch> {
        match self {
            Self::Launch(launch) => Some(launch),
            _ => None,
        }
    }

    #[inline]
    pub(in crate::runtime) fn members(&self) -> Option<&Members> {
        match self {
            Self::Tasks(tasks) => tasks.members.as_deref(),
            _ => None,
        }
    }

    /// # Safety
    ///
    /// The device has carried it out without failure, and its operation still has its holds.
    #[inline]
    pub(in crate::runtime) unsafe fn finish_on_host(&self) {
        if let Self::Copy {
            route,
            forward_to: Some(address),
        } = self
        {
            // SAFETY: the device has written the pinned bytes, and the operation has the others.
            unsafe { copy_on_host(route.into.address(), *address, route.bytes) };
        }
    }

    /// For a device that has failed, but may go on with the copies that it was given.
    #[cold]
    pub(in crate::runtime) fn abandon_copies(&self) {
        match self {
            Self::Copy { route, .. } => route.abandon(),
            Self::Replay(replay) => replay.abandon_copies(),
            _ => {}
        }
    }
}
