//! Every open family in the process, since a cycle may lead through any of them.

use std::ptr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Family;

static FAMILIES: Mutex<Vec<Weak<Family>>> = Mutex::new(Vec::new());

pub(super) fn add(family: &Arc<Family>) {
    FAMILIES.lock().push(Arc::downgrade(family));
}

pub(super) fn remove(family: &Family) {
    FAMILIES.lock().retain(|f| !ptr::eq(f.as_ptr(), family));
}

pub(super) fn families() -> Vec<Arc<Family>> {
    FAMILIES.lock().iter().filter_map(Weak::upgrade).collect()
}
