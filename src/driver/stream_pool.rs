//! Keeps idle driver streams, since creating one can stall the device.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Backend, Context, RawEvent, RawStream};
use crate::error::Result;
use crate::os::Workers;

/// CUDA makes room for streams some 32 at a time, and then waits for every running kernel. So
/// this many are made before any runs.
const STOCK_ON_CUDA: usize = 256;
const MAX_IDLE: usize = STOCK_ON_CUDA;

/// A stream with nothing pending, and the events that were made for it.
pub(crate) struct IdleStream {
    pub stream: RawStream,
    pub events: Vec<Arc<RawEvent>>,
}

pub(crate) struct StreamPool {
    context: Arc<Context>,
    idle: Mutex<Vec<IdleStream>>,
    destroyer: Workers,
}

impl StreamPool {
    /// Stalling.
    pub(crate) fn new(context: Arc<Context>) -> Result<Self> {
        let pool = Self {
            context,
            idle: Mutex::default(),
            destroyer: Workers::on_demand("hip-destroy", 1),
        };
        if pool.context.info().id.backend() == Backend::Cuda {
            let driver = pool.context.enter()?;
            for _ in 0..STOCK_ON_CUDA {
                let (stream, events) = (driver.create_stream()?, Vec::new());
                pool.give_back(IdleStream { stream, events });
            }
        }
        Ok(pool)
    }

    pub(crate) fn take(&self) -> Option<IdleStream> {
        self.idle.lock().pop()
    }

    pub(crate) fn give_back(&self, stream: IdleStream) {
        if crate::os::is_forked() {
            return;
        }
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push(stream);
        } else {
            drop(idle);
            self.destroy(stream);
        }
    }

    fn destroy(&self, idle: IdleStream) {
        let context = self.context.clone();
        self.destroyer.run(move || {
            let Ok(driver) = context.enter() else { return };
            for event in idle.events {
                // SAFETY: events are lent out only while their stream is in use.
                unsafe { driver.destroy_event(*event) };
            }
            // SAFETY: the stream is idle, and this is its only handle.
            unsafe { driver.destroy_stream(idle.stream) };
        });
    }
}

impl Drop for StreamPool {
    fn drop(&mut self) {
        for stream in std::mem::take(self.idle.get_mut()) {
            self.destroy(stream);
        }
    }
}
