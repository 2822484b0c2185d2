//! Keeps idle driver streams, since creating and destroying one is slow.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Context, RawEvent, RawStream};
use crate::os::Workers;

const MAX_IDLE: usize = 128;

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
    pub(crate) fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            idle: Mutex::default(),
            destroyer: Workers::on_demand("hip-destroy", 1),
        }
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
