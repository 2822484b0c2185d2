//! How a stream comes by a driver stream, and when the device gets more of those.
//!
//! On CUDA, creating a stream now and then waits for every running kernel, and holds up all
//! launches meanwhile. So where none is idle, work waits for one to come free.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::Engine;
use crate::backend::{Offer, Priority, RawStream};
use crate::error::Result;
use crate::runtime::lease::StreamLease;

const NAP: Duration = Duration::from_millis(1);
/// The stock grows once no stream has come free for this many naps: those who have them may be
/// waiting for those who have not. Counting naps keeps a pause of the whole process out of it.
const PATIENCE: u32 = 100;
/// The most streams that are made at once.
const GROWTH: usize = 32;

/// The answer to a request for a driver stream.
pub(crate) enum Grant {
    Held,
    /// The lessee should create one, which is a stalling call.
    ToCreate,
    /// Somebody else will call back.
    Awaited,
}

impl Engine {
    /// For a lease that has no stream. `ask_again` is called if one is awaited.
    pub(in crate::runtime) fn request_stream(
        self: &Arc<Self>,
        lease: &Arc<StreamLease>,
        ask_again: impl FnOnce() + Send + 'static,
    ) -> Grant {
        let (priority, lessee) = (lease.priority, lease.clone());
        let waiter = move |stream: Option<RawStream>| {
            if let Some(stream) = stream {
                lessee.begin(stream);
            }
            ask_again();
        };
        match self.reactor.streams.request(priority, waiter) {
            Offer::Idle(stream) => {
                lease.begin(stream);
                Grant::Held
            }
            Offer::Create => Grant::ToCreate,
            Offer::Wait { is_first } => {
                if is_first {
                    let growth = Growth {
                        engine: self.clone(),
                        priority,
                        is_over: false,
                    };
                    self.stream_makers.run(move || growth.run());
                }
                Grant::Awaited
            }
        }
    }

    /// Blocks until `lease`, which is the library's own, has a stream.
    pub(super) fn lease_blocking(self: &Arc<Self>, lease: &Arc<StreamLease>) -> Result<RawStream> {
        loop {
            if let Some(stream) = lease.stream() {
                return Ok(stream);
            }
            let (sender, receiver) = mpsc::channel::<()>();
            match self.request_stream(lease, move || drop(sender)) {
                Grant::ToCreate => return self.stalling_call(|driver| lease.stream_or_new(driver)),
                Grant::Held | Grant::Awaited => _ = receiver.recv(),
            }
        }
    }
}

/// Watches a shortage until it is over. Dropped any sooner, it leaves nobody waiting.
struct Growth {
    engine: Arc<Engine>,
    priority: Priority,
    is_over: bool,
}

impl Growth {
    fn run(mut self) {
        let (mut returns, mut naps) = (0, 0);
        while let Some(shortage) = self.engine.reactor.streams.shortage(self.priority) {
            if std::mem::replace(&mut returns, shortage.returns) != shortage.returns {
                naps = 0;
            }
            let is_overdue = naps >= PATIENCE || self.engine.health().is_failing();
            if (is_overdue || self.engine.is_idle())
                && self.grow(shortage.waiters.min(GROWTH), is_overdue).is_err()
            {
                return;
            }
            std::thread::sleep(NAP);
            naps += 1;
        }
        self.is_over = true;
    }

    fn grow(&self, count: usize, is_overdue: bool) -> Result<()> {
        let (engine, priority) = (&self.engine, self.priority);
        engine.stalling_call(|driver| {
            // Under the guard, an idle device stays idle.
            if is_overdue || engine.is_idle() {
                for _ in 0..count {
                    (engine.reactor.streams).give_back(priority, driver.create_stream(priority)?);
                }
            }
            Ok(())
        })
    }
}

impl Drop for Growth {
    fn drop(&mut self) {
        if !self.is_over && !crate::sys::is_forked() {
            self.engine.reactor.streams.dismiss_waiters(self.priority);
        }
    }
}
