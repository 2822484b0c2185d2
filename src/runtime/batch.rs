//! Sends a run of waiting launches to the driver as one graph, with one event.

use std::collections::VecDeque;
use std::sync::Arc;

use super::batch_cache::{BatchCache, Batchable, Lease};
use super::dependency::Dependency;
use super::job::Job;
use super::stopwatch::Run;
use super::submit::Outcome;
use super::{Executable, StreamState};
use crate::backend::{Bound, RawStream};
use crate::completion::{Stage, Wakeups};
use crate::error::Result;
use crate::runtime::reactor::{InFlight, Signal};
use crate::sys;

/// The lengths of batches, the longest first. On an H100, 8 nodes already run at four fifths of
/// the rate that 128 or any more do.
pub(super) const LENGTHS: [usize; 3] = [128, 32, 8];
/// So a stream has at most 16 batches in flight, which outlast the reactor's longest nap.
const LEAST_WEIGHT: usize = 32;

type Jobs = VecDeque<Box<dyn Job>>;

impl StreamState {
    /// Whether `job` may go in a batch: one has no room for waits or no-ops.
    pub(super) fn may_batch(&self, job: &(dyn Job + 'static)) -> bool {
        job.work().batchable().is_some()
            && !job.may_stall()
            && job
                .header()
                .stopwatch
                .as_ref()
                .is_none_or(|s| !s.is_demanded)
            && !job.completion().is_stop_requested()
            && job.header().dependencies.is_resolved()
            && job
                .header()
                .dependencies
                .iter()
                .all(|Dependency { on, need }| {
                    (on.stream_id() == job.completion().stream_id() || on.has_reached(Stage::Done))
                        && need.verdict(on).is_ok()
                })
    }

    /// For the submitter. Returns nothing if the oldest jobs must go one by one after all.
    pub(super) fn submit_batch(self: &Arc<Self>) -> Option<Outcome> {
        let stream = self.lane.leased_stream()?;
        let mut jobs = self.take_from_backlog(LENGTHS[0]);
        for job in &jobs {
            sys::prefetch(&raw const **job, size_of_val(&**job));
        }
        let run = jobs
            .iter()
            .take_while(|job| self.may_batch(&***job))
            .count();
        let outcome = LENGTHS.iter().position(|&len| len <= run).and_then(|size| {
            if jobs.len() > LENGTHS[size] {
                self.backlog.put_back(jobs.drain(LENGTHS[size]..));
            }
            self.submit_together(&mut jobs, &self.group.batches[size], stream)
        });
        if !jobs.is_empty() {
            self.backlog.put_back(jobs.into_iter());
        }
        outcome
    }

    /// Leaves in `jobs` those that go back to the backlog.
    fn submit_together(
        self: &Arc<Self>,
        jobs: &mut Jobs,
        cache: &BatchCache,
        stream: RawStream,
    ) -> Option<Outcome> {
        let engine = self.engine();
        let weight = Executable::weight(engine, jobs.len()).max(LEAST_WEIGHT);
        if let Err(blocker) = self.check_window(weight) {
            return Some(Outcome::Blocked(jobs.pop_front()?, blocker));
        }
        let mut wakeups = Wakeups::default();
        let launches = jobs.iter().map(|job| job.work().batchable());
        let launches: Vec<Batchable<'_>> = launches.collect::<Option<_>>()?;
        let idle = cache.lease(&launches);
        if idle.is_none() && !cache.may_grow(engine) {
            return None;
        }
        let _guard = engine.submitters_guard(idle.is_none());
        let driver = engine.context().enter().ok()?;
        // SAFETY: the jobs are this device's, and keep their functions. The cache has their length.
        let lease = unsafe {
            match idle {
                Some(lease) => lease.set(&driver, &launches),
                None => cache.grow(engine, &driver, &launches),
            }
        };
        let lease = lease
            .inspect_err(|error| tracing::debug!(%error, "launches could not be batched"))
            .ok()?;
        // An abort may have come since.
        jobs.iter()
            .try_for_each(|job| self.verdict(job.header()))
            .ok()?;
        self.launch_batch(
            std::mem::take(jobs),
            lease,
            weight,
            (&driver, stream),
            &mut wakeups,
        );
        Some(Outcome::Submitted)
    }

    fn launch_batch(
        self: &Arc<Self>,
        mut jobs: Jobs,
        lease: Lease,
        weight: usize,
        (driver, stream): (&Bound<'_>, RawStream),
        wakeups: &mut Wakeups,
    ) {
        let _submission = self.lane.reactor().begin_submission();
        // SAFETY: the stream is this driver's. The lane keeps the jobs, and the last of them the
        // chain, until the device is done with all.
        let launch = || unsafe { lease.graph().launch(driver, stream) };
        let launched: Result<()> = if jobs.iter().any(|job| job.header().stopwatch.is_some()) {
            let clock = &self.engine().clock;
            // SAFETY: all three are this stream's device's.
            let (launched, run) =
                unsafe { Run::on_device(clock, (driver, stream), jobs.len(), launch) };
            if let Ok(mut run) = run {
                let watches = jobs
                    .iter_mut()
                    .filter_map(|job| job.parts().0.stopwatch.as_mut());
                watches.for_each(|watch| watch.set_run(run.share()));
            }
            launched
        } else {
            launch()
        };
        let event = self.lane.record(driver, stream);
        let failure = launched.as_ref().err().or(event.as_ref().err());
        for job in &jobs {
            if let Some(error) = failure {
                job.fail(error.clone());
            }
            job.completion().advance(Stage::Submitted, wakeups);
        }
        let Some(mut last) = jobs.pop_back() else {
            return;
        };
        last.parts().0.holds.push(Arc::new(lease));
        let shared = event.as_ref().ok().map(|event| **event);
        let others = jobs.into_iter().map(|job| InFlight {
            signal: shared.map_or(Signal::StreamIdle, Signal::Later),
            weight: 0,
            resources: job,
        });
        let last = InFlight {
            signal: event.map_or(Signal::StreamIdle, Signal::Event),
            weight,
            resources: last,
        };
        self.lane.push_all(others, last, None);
    }
}
