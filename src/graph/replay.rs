//! Queueing a replay.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::blueprint::{Contents, ReplayBlueprint};
use super::draft::Snapshot;
use super::handle::GraphId;
use super::{Downloads, Graph};
use crate::completion::{Completion, Op};
use crate::device::Owner;
use crate::error::Result;
use crate::memory::Use;
use crate::runtime::{
    Command, Engine, Executable, GraphCache, GraphUser, Hold, KernelCode, Miss, Need, Recording,
    Request,
};
use crate::stream::Stream;
use crate::trace::{Kind, Names};

/// Leaves room in a stream's window for a second launch of the largest graph.
const HEAVIEST_LAUNCH: usize = 160;

/// A replay with the arguments that its graph had. It owns them, and has no place in any order.
pub(crate) struct PreparedReplay {
    graph: GraphId,
    engine: Arc<Engine>,
    instances: Arc<GraphCache<Contents>>,
    snapshot: Snapshot,
}

impl PreparedReplay {
    pub(crate) fn name(&self) -> String {
        let kernels = &self.snapshot.plan.summary.kernels;
        (|names: &mut BTreeSet<String>| names.extend(kernels.iter().map(|k| k.name.clone())))
            .joined()
            .unwrap_or_else(|| Kind::Replay.name().to_owned())
    }

    /// They may overlap each other.
    pub(crate) fn uses(&self) -> &[Use] {
        &self.snapshot.owners.uses.all
    }
}

impl Graph {
    pub(crate) fn prepare(&self) -> PreparedReplay {
        PreparedReplay {
            graph: self.id,
            engine: self.device.engine().clone(),
            instances: self.instances.clone(),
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
                self.enqueue(Request::default(), Command::Marker)
            } else {
                self.enqueue_replay(&replay, &landing)
            }?;
            // SAFETY: an `Op` gives users its value only after success.
            let value =
                unsafe { Downloads::new(replay.graph, device.id().backend(), layout, landing) };
            Ok(Op::new(Ok(queued), value))
        })
    }

    fn enqueue_replay(
        &self,
        replay: &PreparedReplay,
        landing: &Option<Owner>,
    ) -> Result<Arc<Completion>> {
        let Snapshot {
            plan,
            owners,
            sources,
            ..
        } = &replay.snapshot;
        let own = || -> Hold { Arc::new((owners.clone(), landing.clone())) };
        let split = owners.uses.split();
        let mut request = Request::default().owning_while_it_follows(&own);
        owners.uses.declare(&split, &mut request);
        request.hold(sources.clone());
        let landing = landing.as_ref().map(Owner::allocation);
        if let Some(arrival) = landing.and_then(|memory| memory.arrival()) {
            request.after(arrival, Need::Success);
        }
        let weight = Executable::weight(replay.engine.info().id.backend(), plan.wiring.steps);
        let recording = QueuedReplay {
            blueprint: ReplayBlueprint {
                plan: plan.clone(),
                landing: landing.cloned(),
            },
            instances: replay.instances.clone(),
            weight: weight.min(HEAVIEST_LAUNCH),
        };
        self.enqueue(request, Command::Replay(Box::new(recording)))
    }
}

struct QueuedReplay {
    blueprint: ReplayBlueprint,
    instances: Arc<GraphCache<Contents>>,
    weight: usize,
}

impl Recording for QueuedReplay {
    fn kernels(&self) -> &[Arc<KernelCode>] {
        &self.blueprint.plan.summary.kernels
    }

    fn weight(&self) -> usize {
        self.weight
    }

    unsafe fn acquire_graph(&self, user: &GraphUser<'_>) -> Result<Arc<Executable>, Miss> {
        // SAFETY: the stream is of the graph's device, and the plan keeps what its steps refer to.
        // The landing's arrival is among the dependencies.
        unsafe { self.instances.acquire(user, &self.blueprint) }
    }

    fn abandon_copies(&self) {
        self.blueprint.abandon_copies();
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
