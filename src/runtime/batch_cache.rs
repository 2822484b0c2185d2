//! Chains of kernel nodes, which batches of any launches take turns in.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Engine, Executable, Hold};
use crate::backend::{Bound, Geometry, GraphNode, Quirk, RawFunction, Step};
use crate::error::Result;
use crate::sys;

/// For each length. It is enough for four streams at full speed.
const MOST_CHAINS: usize = 64;
/// Where each keeps megabytes that its updates have leaked.
const MOST_LEAKY_CHAINS: usize = 8;

/// A launch that may go in a batch.
#[derive(Clone, Copy)]
pub(crate) struct Batchable<'a> {
    pub function: RawFunction,
    pub geometry: Geometry,
    pub arguments: &'a [u8],
    pub code: &'a dyn Code,
}

/// What keeps a function loaded.
pub(crate) trait Code {
    fn hold(&self) -> Hold;
}

impl<T: Any + Send + Sync> Code for Arc<T> {
    fn hold(&self) -> Hold {
        self.clone()
    }
}

impl Batchable<'_> {
    fn step(&self) -> Step<'_> {
        Step::Launch {
            function: self.function,
            geometry: self.geometry,
            arguments: self.arguments,
        }
    }

    fn outline(&self) -> (RawFunction, Geometry) {
        (self.function, self.geometry)
    }
}

/// The chains of one length.
#[derive(Default)]
pub(super) struct BatchCache(Arc<Shelf>);

#[derive(Default)]
struct Shelf {
    /// The longest idle comes first.
    idle: Mutex<VecDeque<Chain>>,
    /// Has a clone in each chain, idle or not, and so counts them.
    census: Arc<()>,
}

struct Chain {
    graph: Executable,
    outlines: Vec<(RawFunction, Geometry)>,
    /// Every function that it has held. An idle chain must not keep a module loaded.
    functions: Vec<(RawFunction, Weak<dyn Any + Send + Sync>)>,
    _counted: Arc<()>,
}

/// A chain in use. It goes back when this is dropped, which must be after its launch has ended.
pub(super) struct Lease {
    chain: Option<Chain>,
    shelf: Arc<Shelf>,
    /// The driver may look at a node's old function while it sets the new one.
    _old_functions: Vec<Hold>,
}

impl BatchCache {
    /// An idle chain, if possible one that has these kernels and shapes already: changing them
    /// costs several times as much as changing arguments.
    pub(super) fn lease(&self, launches: &[Batchable<'_>]) -> Option<Lease> {
        let mut idle = self.0.idle.lock();
        loop {
            let index = idle.iter().rposition(|chain| chain.fits(launches));
            let chain = idle.remove(index.unwrap_or(0))?;
            let functions = chain.functions.iter().map(|(_, code)| code.upgrade());
            if let Some(functions) = functions.collect() {
                return Some(self.lend(chain, functions));
            }
        }
    }

    pub(super) fn may_grow(&self, engine: &Engine) -> bool {
        let most = if engine.context().has(Quirk::GraphUpdatesLeak) {
            MOST_LEAKY_CHAINS
        } else {
            MOST_CHAINS
        };
        Arc::strong_count(&self.0.census) <= most
    }

    /// Makes a chain of `launches`. Stalling.
    ///
    /// # Safety
    ///
    /// `driver` and the launches are `engine`'s.
    pub(super) unsafe fn grow(
        &self,
        engine: &Arc<Engine>,
        driver: &Bound<'_>,
        launches: &[Batchable<'_>],
    ) -> Result<Lease> {
        let indices = Vec::from_iter(0..launches.len());
        let nodes = launches
            .iter()
            .enumerate()
            .map(|(index, launch)| GraphNode {
                step: launch.step(),
                after: &indices[index.saturating_sub(1)..index],
            });
        let mut chain = Chain {
            // SAFETY: the caller's promise.
            graph: unsafe { Executable::create(engine, driver, &Vec::from_iter(nodes)) }?,
            outlines: Vec::new(),
            functions: Vec::new(),
            _counted: self.0.census.clone(),
        };
        chain.note(launches);
        Ok(self.lend(chain, Vec::new()))
    }

    fn lend(&self, chain: Chain, old_functions: Vec<Hold>) -> Lease {
        Lease {
            chain: Some(chain),
            shelf: self.0.clone(),
            _old_functions: old_functions,
        }
    }
}

impl Chain {
    fn fits(&self, launches: &[Batchable<'_>]) -> bool {
        (self.outlines.iter().copied()).eq(launches.iter().map(Batchable::outline))
    }

    fn note(&mut self, launches: &[Batchable<'_>]) {
        self.outlines = launches.iter().map(Batchable::outline).collect();
        for launch in launches {
            if !self.functions.iter().any(|(f, _)| *f == launch.function) {
                let code = Arc::downgrade(&launch.code.hold());
                self.functions.push((launch.function, code));
            }
        }
    }
}

impl Lease {
    /// Sets the chain's nodes to `launches`. A chain that the driver will not change is destroyed.
    ///
    /// # Safety
    ///
    /// `driver` and the launches are the chain's device's, and there is one for each node.
    pub(super) unsafe fn set(
        mut self,
        driver: &Bound<'_>,
        launches: &[Batchable<'_>],
    ) -> Result<Self> {
        let mut chain = self.chain.take().expect("a lease has a chain");
        if !chain.fits(launches) {
            chain.note(launches);
        }
        for (index, launch) in launches.iter().enumerate() {
            // SAFETY: the chain was idle, and is this thread's. The caller answers for the rest.
            unsafe { chain.graph.update(driver, index, launch.step()) }?;
        }
        self.chain = Some(chain);
        Ok(self)
    }

    pub(super) fn graph(&self) -> &Executable {
        &self.chain.as_ref().expect("a lease has a chain").graph
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(chain) = self.chain.take()
            && !chain.graph.is_worn()
            && !sys::is_forked()
        {
            self.shelf.idle.lock().push_back(chain);
        }
    }
}
