//! Every engine and every open family in the process, since a cycle may lead through any of them.

use std::ptr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Family;
use crate::runtime::Engine;

static ENGINES: Mutex<Vec<Weak<Engine>>> = Mutex::new(Vec::new());
static FAMILIES: Mutex<Vec<Weak<Family>>> = Mutex::new(Vec::new());

impl Engine {
    /// Has searches for cycles look at its streams, for as long as it lives.
    pub(crate) fn join_census(self: &Arc<Self>) {
        let mut engines = ENGINES.lock();
        engines.retain(|old| old.strong_count() > 0 && old.as_ptr() != Arc::as_ptr(self));
        engines.push(Arc::downgrade(self));
    }
}

pub(super) fn add(family: &Arc<Family>) {
    FAMILIES.lock().push(Arc::downgrade(family));
}

pub(super) fn remove(family: &Family) {
    FAMILIES.lock().retain(|f| !ptr::eq(f.as_ptr(), family));
}

pub(super) fn engines() -> Vec<Arc<Engine>> {
    ENGINES.lock().iter().filter_map(Weak::upgrade).collect()
}

pub(super) fn families() -> Vec<Arc<Family>> {
    FAMILIES.lock().iter().filter_map(Weak::upgrade).collect()
}
