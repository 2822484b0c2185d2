//! A copy that the driver makes by itself: within or between devices, or of pinned memory.

use std::ptr;
use std::sync::Arc;

use super::Location;
use crate::backend::{Direction, RawCopy, abandoned};
use crate::error::Result;
use crate::runtime::lasting_poison::poison_for_good;
use crate::runtime::{Engine, Hold};
use crate::trace::{Description, Kind};

/// One end of a copy.
pub(crate) enum Side {
    /// An address with exposed provenance.
    Host(usize),
    Device(Location),
}

impl Side {
    pub(crate) fn address(&self) -> usize {
        match self {
            Self::Host(address) => *address,
            Self::Device(location) => location.address(),
        }
    }

    pub(crate) fn engine(&self) -> Option<&Arc<Engine>> {
        match self {
            Self::Host(_) => None,
            Self::Device(location) => Some(location.memory.engine()),
        }
    }
}

/// Two ranges that do not overlap.
pub(crate) struct Route {
    pub from: Side,
    pub into: Side,
    pub bytes: usize,
}

impl Route {
    pub(crate) fn describe(&self) -> Description {
        match (&self.from, &self.into) {
            (Side::Host(_), _) => Kind::Upload.moving(self.bytes),
            (_, Side::Host(_)) => Kind::Download.moving(self.bytes),
            _ => Kind::Copy.moving(self.bytes),
        }
    }

    pub(crate) fn raw(&self) -> RawCopy {
        let direction = match (self.from.engine(), self.into.engine()) {
            (None, _) => Direction::HostToDevice,
            (_, None) => Direction::DeviceToHost,
            (Some(source), Some(target)) if Arc::ptr_eq(source, target) => Direction::WithinDevice,
            (Some(source), Some(target)) => Direction::Peer {
                from: source.info().id.index(),
                to: target.info().id.index(),
            },
        };
        RawCopy {
            direction,
            from: self.from.address(),
            to: self.into.address(),
            bytes: self.bytes,
        }
    }

    /// Fails if either side is on a device that has failed.
    pub(in crate::runtime) fn check_devices(&self) -> Result<()> {
        let mut engines = self.from.engine().into_iter().chain(self.into.engine());
        engines.try_for_each(|engine| engine.health().check())
    }

    /// For a copy that a failed device may still be carrying out.
    pub(super) fn abandon(&self) {
        abandoned::abandon(self.raw());
        if let (Some(source), Side::Device(into)) = (self.from.engine(), &self.into)
            && into.memory.engine().health().check().is_ok()
            && let Err(fault) = source.health().check()
        {
            let allocation: Hold = into.memory.clone();
            poison_for_good(&allocation, fault.into_poison(Some(Kind::Copy.name())));
        }
    }
}

/// # Safety
///
/// Both addresses have exposed provenance for `bytes`, and nothing else uses them in conflict.
pub(crate) unsafe fn copy_on_host(from: usize, into: usize, bytes: usize) {
    let from = ptr::with_exposed_provenance::<u8>(from);
    // SAFETY: the caller's promise.
    unsafe { from.copy_to_nonoverlapping(ptr::with_exposed_provenance_mut(into), bytes) };
}
