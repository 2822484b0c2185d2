//! Keeps one engine for each physical device in the process.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;

use crate::backend::{self, Backend, DeviceId};
use crate::error::Result;
use crate::runtime::Engine;
use crate::sys::{self, Workers};

static ENGINES: Mutex<BTreeMap<DeviceId, Weak<Engine>>> = Mutex::new(BTreeMap::new());

/// The threads that open and describe devices.
pub(super) fn openers() -> &'static Workers {
    static OPENERS: LazyLock<Workers> = LazyLock::new(|| {
        sys::watch_exit_and_fork();
        Workers::on_demand("hip-open", 8)
    });
    sys::watch_main_thread();
    &OPENERS
}

/// Slow.
pub(super) fn engine(id: DeviceId) -> Result<Arc<Engine>> {
    let mut engines = ENGINES.lock();
    if let Some(engine) = engines.get(&id).and_then(Weak::upgrade) {
        return Ok(engine);
    }
    let engine = Engine::start(backend::open(id)?)?;
    // A GPU's context takes long to make and remembers a fault, so it lasts as long as the process.
    if id.backend() != Backend::Cpu {
        std::mem::forget(engine.clone());
    }
    engines.retain(|_, engine| engine.strong_count() > 0);
    let same_backend = engines.iter().filter(|(o, _)| o.backend() == id.backend());
    let siblings: Vec<Arc<Engine>> = same_backend.filter_map(|(_, e)| e.upgrade()).collect();
    engines.insert(id, Arc::downgrade(&engine));
    drop(engines);

    for sibling in siblings {
        super::peer::connect(&engine, &sibling);
    }
    Ok(engine)
}
