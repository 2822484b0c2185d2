//! Keeps idle driver streams, since creating one can stall the device.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Backend, Context, Priority, RawEvent, RawStream};
use crate::error::Result;
use crate::os::Workers;

/// CUDA makes room for streams some 32 at a time, and then waits for every running kernel. So
/// this many are made before any runs.
const STOCK_ON_CUDA: [(Priority, usize); 2] = [(Priority::Normal, 256), (Priority::High, 32)];
/// For each priority.
const MAX_IDLE: usize = 256;

/// A stream with nothing pending, and the events that were made for it.
pub(crate) struct IdleStream {
    pub stream: RawStream,
    pub priority: Priority,
    pub events: Vec<Arc<RawEvent>>,
}

pub(crate) struct StreamPool {
    context: Arc<Context>,
    idle: Mutex<BTreeMap<Priority, Vec<IdleStream>>>,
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
            for (priority, count) in STOCK_ON_CUDA {
                for _ in 0..count {
                    pool.give_back(IdleStream {
                        stream: driver.create_stream(priority)?,
                        priority,
                        events: Vec::new(),
                    });
                }
            }
        }
        Ok(pool)
    }

    pub(crate) fn take(&self, priority: Priority) -> Option<IdleStream> {
        let idle = self.idle.lock().get_mut(&self.shelf(priority))?.pop()?;
        Some(IdleStream { priority, ..idle })
    }

    pub(crate) fn give_back(&self, stream: IdleStream) {
        if crate::os::is_forked() {
            return;
        }
        let mut idle = self.idle.lock();
        let shelf = idle.entry(self.shelf(stream.priority)).or_default();
        if shelf.len() < MAX_IDLE {
            shelf.push(stream);
        } else {
            drop(idle);
            self.destroy(stream);
        }
    }

    /// CUDA has nothing below its default, so one stock serves both priorities.
    fn shelf(&self, priority: Priority) -> Priority {
        match self.context.info().id.backend() {
            Backend::Cuda => priority.max(Priority::Normal),
            Backend::Hip | Backend::Cpu => priority,
        }
    }

    /// `events` are this driver's, and nothing else has them.
    pub(crate) fn destroy_events(&self, events: Vec<RawEvent>) {
        if events.is_empty() {
            return;
        }
        let context = self.context.clone();
        self.destroyer.run(move || {
            let Ok(driver) = context.enter() else { return };
            for event in events {
                // SAFETY: this is the event's only handle.
                unsafe { driver.destroy_event(event) };
            }
        });
    }

    fn destroy(&self, idle: IdleStream) {
        // Events are lent out only while their stream is in use.
        self.destroy_events(idle.events.iter().map(|event| **event).collect());
        let context = self.context.clone();
        self.destroyer.run(move || {
            let Ok(driver) = context.enter() else { return };
            // SAFETY: the stream is idle, and this is its only handle.
            unsafe { driver.destroy_stream(idle.stream) };
        });
    }
}

impl Drop for StreamPool {
    fn drop(&mut self) {
        for stream in std::mem::take(self.idle.get_mut()).into_values().flatten() {
            self.destroy(stream);
        }
    }
}
