//! The record of one operation, which owns its resources from the call until the device is done.

use std::any::Any;
use std::collections::BTreeSet;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::dependency::Dependencies;
use super::host_turn::HostWork;
use super::stopwatch::{self, Run, Stopwatch};
use super::{Batchable, Hold, Members, Need, StreamState};
use crate::backend::{Bound, RawLaunch, RawStream};
use crate::completion::{Completion, Stage};
use crate::error::{Error, Result};
use crate::runtime::reactor::{Retire, Retired, Tally};
use crate::sys;
use crate::trace::{Description, Kind, Names};

/// The driver calls of one kind of operation.
pub(crate) trait Work: Any + Send {
    /// Puts the work on the stream with quick calls.
    ///
    /// # Safety
    ///
    /// `stream` is `driver`'s, and `self` and its request's holds live until the work is done.
    unsafe fn submit(&mut self, driver: &Bound<'_>, stream: RawStream) -> Result<()>;

    /// What it is, for spans and timelines.
    fn describe(&self) -> Description;

    /// How many entries of the driver's queue it takes up.
    fn weight(&self) -> usize {
        1
    }

    /// Whether `submit` may be a stalling call this time. Once false, it stays false.
    fn may_stall(&self) -> bool {
        false
    }

    /// Adds the kernels that it runs, for a report.
    fn name_kernels(&self, _names: &mut BTreeSet<String>) {}

    /// Whether it is let into a full backlog, since it stands for work that was let in before.
    fn ignores_limit(&self) -> bool {
        false
    }

    /// Present if it is a launch that may complete together with others. A batch then takes the
    /// place of `submit`.
    fn batchable(&self) -> Option<Batchable<'_>> {
        None
    }

    /// Present if it is a launch of a kernel that has run before. A shortcut may then take the
    /// place of `submit`.
    fn as_launch(&self) -> Option<RawLaunch<'_>> {
        None
    }

    /// Runs when nothing else holds the work up. Returns the arrival of any memory that `submit`
    /// needs and does not have yet.
    fn await_memory(&mut self) -> Option<Arc<Completion>> {
        None
    }

    /// Present if it is the work of several operations.
    fn members(&mut self) -> Option<&mut Members> {
        None
    }

    /// Runs after the device has finished without failure, before anybody is woken. Must be quick.
    fn on_success(&mut self) {}

    /// Runs in its place if the device has failed, but may go on with the copies that it was given.
    fn abandon_copies(&self) {}
}

/// No work: only a place in the order.
pub(crate) struct Marker;

impl Work for Marker {
    unsafe fn submit(&mut self, _: &Bound<'_>, _: RawStream) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> Description {
        Kind::Wait.into()
    }

    fn weight(&self) -> usize {
        0
    }
}

/// A [`Marker`] that later work counts on to wait, so a full backlog may not refuse it.
pub(crate) struct Barrier;

impl Work for Barrier {
    unsafe fn submit(&mut self, _: &Bound<'_>, _: RawStream) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> Description {
        Kind::Wait.into()
    }

    fn weight(&self) -> usize {
        0
    }

    fn ignores_limit(&self) -> bool {
        true
    }
}

/// Stands for the work of a request that the host carries out, with the name of its code, if any.
pub(crate) struct OnHost(pub Description, pub Option<String>);

impl Work for OnHost {
    unsafe fn submit(&mut self, _: &Bound<'_>, _: RawStream) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> Description {
        self.0
    }

    fn weight(&self) -> usize {
        0
    }

    fn name_kernels(&self, names: &mut BTreeSet<String>) {
        names.extend(self.1.clone());
    }
}

/// The part of a job that is the same for every kind of work.
pub(super) struct Header {
    pub completion: Arc<Completion>,
    pub dependencies: Dependencies,
    pub host_work: Option<HostWork>,
    /// Absent only while the caller has the job in hand.
    pub queued_at: Option<Instant>,
    pub holds: SmallVec<[Hold; 4]>,
    pub stopwatch: Option<Box<Stopwatch>>,
    /// Keeps the stream and its device open while anything is pending.
    pub queue: Arc<StreamState>,
}

impl Header {
    /// Records a failure under the name of `work`, or of the operation that it has it from.
    #[cold]
    pub(super) fn fail(&self, work: &dyn Work, error: Error) {
        let is_same = |other: Error| discriminant(&other) == discriminant(&error);
        let inherited = (self.dependencies.iter())
            .filter(|earlier| earlier.need == Need::Success)
            .find(|earlier| earlier.on.result().is_err_and(is_same))
            .and_then(|earlier| earlier.on.failed_operation());
        let name = inherited
            .or_else(|| (|names: &mut _| work.name_kernels(names)).joined())
            .unwrap_or_else(|| work.describe().kind.name().to_owned());
        self.completion.fail_as(Some(name), error);
    }

    pub(super) fn stamp(&mut self) {
        self.queued_at.get_or_insert_with(Instant::now);
    }

    #[inline]
    pub(super) fn follows_other_streams(&self) -> bool {
        (self.dependencies.iter())
            .any(|earlier| earlier.on.stream_id() != self.completion.stream_id())
    }

    /// Has `submit` put `work` on the stream, and times that if anybody wants it.
    ///
    /// # Safety
    ///
    /// `target` is the driver and the stream of the job's queue.
    #[inline]
    pub(super) unsafe fn time(
        &mut self,
        work: &mut dyn Work,
        target: (&Bound<'_>, RawStream),
        submit: impl FnOnce(&mut dyn Work) -> Result<()>,
    ) -> Result<()> {
        let Some(stopwatch) = &mut self.stopwatch else {
            return submit(work);
        };
        let clock = &self.queue.engine().clock;
        let operations = work.members().map_or(1, |members| members.len());
        // SAFETY: the caller's promise.
        let (result, run) = unsafe { Run::on_device(clock, target, operations, || submit(work)) };
        result.and(stopwatch.note_run(run))
    }
}

pub(super) trait Job: Retire {
    fn header(&self) -> &Header;
    fn work(&self) -> &dyn Work;
    fn parts(&mut self) -> (&mut Header, &mut dyn Work);
}

impl dyn Job {
    pub(super) fn fail(&self, error: Error) {
        self.header().fail(self.work(), error);
    }

    /// Whether submitting it may be a stalling call this time.
    #[inline]
    pub(super) fn may_stall(&self) -> bool {
        let Header {
            stopwatch, queue, ..
        } = self.header();
        self.work().may_stall() || (stopwatch.is_some() && queue.engine().clock.may_stall())
    }

    /// Its entries in the driver's queue, at most: the work, an event, and the waits.
    #[inline]
    pub(super) fn weight(&self) -> usize {
        let header = self.header();
        let stamps = header.stopwatch.as_ref().map_or(0, |_| stopwatch::WEIGHT);
        self.work().weight() + 1 + header.dependencies.len() + stamps
    }
}

/// One allocation for both parts.
pub(super) fn boxed(header: Header, work: impl Work) -> Box<dyn Job> {
    sys::rebox(Record { work, header })
}

struct Record<W> {
    work: W,
    header: Header,
}

impl<W: Work> Job for Record<W> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn work(&self) -> &dyn Work {
        &self.work
    }

    fn parts(&mut self) -> (&mut Header, &mut dyn Work) {
        (&mut self.header, &mut self.work)
    }
}

impl<W: Work> Retire for Record<W> {
    fn completion(&self) -> &Arc<Completion> {
        &self.header.completion
    }

    fn queued_at(&self) -> Instant {
        self.header.queued_at.unwrap_or_else(Instant::now)
    }

    fn name_kernels(&self, names: &mut BTreeSet<String>) {
        self.work.name_kernels(names);
    }

    fn retire(self: Box<Self>, retired: &mut Retired) {
        let mut record = sys::unbox(self);
        let completion = retired.completion.insert(record.header.completion);
        let has_succeeded = completion.has_passed(Stage::Submitted);
        let reactor = &record.header.queue.engine().reactor;
        retired.tally = match record.work.members() {
            Some(members) => {
                reactor.counters.note_joiners_retired(members.len() - 1);
                retired.members = members.take();
                members.tally(has_succeeded)
            }
            None => Tally::of_one(has_succeeded),
        };
        if has_succeeded {
            record.work.on_success();
        } else if reactor.may_still_copy() {
            record.work.abandon_copies();
        }
        // A device's fault is the error of every later call anyway.
        if retired.tally.failed > 0 && record.header.queue.engine().health().check().is_ok() {
            let all = retired.members.iter().chain([&*completion]);
            for failed in all.filter(|each| !each.has_passed(Stage::Submitted)) {
                failed.report_if_unread(record.header.queue.unreported.clone());
            }
        }
        if let Some(stopwatch) = record.header.stopwatch {
            stopwatch.report(&record.work, completion, &record.header.queue);
        }
    }
}
