//! Queueing a replay.

use std::sync::Arc;

use super::draft::Snapshot;
use super::handle::GraphId;
use super::seat::Seats;
use super::{Downloads, Graph};
use crate::completion::Op;
use crate::memory::Use;
use crate::runtime::{Engine, Marker, Request};
use crate::stream::Stream;
use crate::trace::{Kind, Names};

/// A replay with the arguments that its graph had. It owns them, and has no place in any order.
pub(crate) struct PreparedReplay {
    graph: GraphId,
    engine: Arc<Engine>,
    seats: Arc<Seats>,
    snapshot: Snapshot,
}

impl PreparedReplay {
    pub(crate) fn name(&self) -> String {
        let kernels = |names: &mut _| self.snapshot.plan.name_kernels(names);
        kernels
            .joined()
            .unwrap_or_else(|| Kind::Replay.name().to_owned())
    }

    /// They may overlap each other.
    pub(crate) fn uses(&self) -> &[Use] {
        &self.snapshot.owners.uses
    }
}

impl Graph {
    pub(crate) fn prepare(&self) -> PreparedReplay {
        PreparedReplay {
            graph: self.id,
            engine: self.device.engine().clone(),
            seats: self.seats.clone(),
            snapshot: self.draft.lock().snapshot(),
        }
    }
}

impl Stream {
    /// Queues all of `graph`, with the arguments that it has now, as one operation.
    ///
    /// It is ordered against other work by the graph's buffers, as a launch is. If it fails or is
    /// [aborted](Op::abort), it poisons all that the graph writes. See [`Graph`] for an example.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if its downloads find no pinned memory, and
    /// [those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling). Dropping the graph also lets the replay finish.
    pub fn replay(&self, graph: &Graph) -> Op<Downloads> {
        // The graph's lock may be held for good in a forked process, which `attempt` refuses.
        self.attempt(|| Ok(self.replay_prepared(graph.prepare())))
    }

    pub(crate) fn replay_prepared(&self, replay: PreparedReplay) -> Op<Downloads> {
        self.attempt(|| {
            let (device, plan) = (self.device(), &replay.snapshot.plan);
            device.engine().check_owns("graph", &replay.engine)?;
            device.0.group.check_open()?;
            let layout = plan.summary.downloads.clone();
            let landing = layout.allocate(device)?;
            let queued = if plan.wiring.steps == 0 {
                self.enqueue(Request::default(), Marker)
            } else {
                replay
                    .seats
                    .enqueue(self, &replay.snapshot, landing.clone())
            }?;
            // SAFETY: an `Op` gives users its value only after success.
            let value =
                unsafe { Downloads::new(replay.graph, device.id().backend(), layout, landing) };
            Ok(Op::new(Ok(queued), value))
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::device::Device;
    use crate::error::Result;
    use crate::runtime::Mode;

    #[tokio::test]
    async fn a_prepared_replay_keeps_its_arguments_and_takes_its_place_when_queued() -> Result<()> {
        let stream = Device::best().await?.stream();
        let mut data = stream.zeros::<u32>(2).await?;
        let mut recording = stream.device().record();
        let fill = recording.fill(&mut data, 1)?;
        recording.download(&data)?;
        let mut graph = recording.build().await?;

        let prepared = graph.prepare();
        let modes = Vec::from_iter(prepared.uses().iter().map(|used| used.mode));
        assert_eq!(modes, [Mode::Overwrite]);
        graph.set_fill(&fill, &mut data, 2)?;
        stream.replay(&graph).await?;
        drop(graph);
        assert_eq!(stream.download(&data).await?, [2, 2]);
        stream.replay_prepared(prepared).await?;
        assert_eq!(stream.download(&data).await?, [1, 1]);
        Ok(())
    }
}
