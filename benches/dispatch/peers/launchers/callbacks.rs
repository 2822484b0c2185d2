//! The raw driver, with a host function after each launch that wakes the task.

use futures::channel::oneshot;

use super::{BareCounters, Launcher, Setup};
use crate::Result;
use crate::raw::RawStream;
use crate::sequence::{Launch, Sums};

struct Callbacks {
    stream: RawStream,
    counters: BareCounters,
}

pub fn open(setup: &Setup) -> Result<Vec<impl Launcher + use<>>> {
    let launchers = setup.bare_counters()?.map(|counters| Callbacks {
        stream: counters.raw.enter().create_stream(),
        counters,
    });
    Ok(launchers.collect())
}

impl Launcher for Callbacks {
    async fn launch(&self, launch: Launch) -> Result<()> {
        let (done, finished) = oneshot::channel();
        let BareCounters { raw, memory } = self.counters;
        raw.stay_entered(|entered| {
            entered.launch_on(self.stream, &raw.count, memory, launch);
            entered.call_back(self.stream, move || _ = done.send(()));
        });
        Ok(finished.await?)
    }

    async fn sums(&self) -> Result<Sums> {
        Ok(self.counters.read())
    }
}
