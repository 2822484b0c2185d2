//! Times an operation: for its caller's [`Timing`], for its spans, and for timelines.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::clock::{Clock, Interval};
use crate::backend::{Bound, DeviceId, RawStream};
use crate::completion::{Completion, Timing};
use crate::error::Result;
use crate::trace::{self, Description, Kind, Names, OperationSpan, Outcome, Slice, Track};

/// How many entries of the driver's queue a stopwatch takes up.
pub(super) const WEIGHT: usize = 2;

pub(super) struct Stopwatch {
    queued: Instant,
    /// The caller asked for the times. Otherwise they are taken only if that changes nothing.
    pub is_demanded: bool,
    /// For its spans.
    pub graph_lookup: Option<&'static str>,
    spans: SmallVec<[Watcher; 1]>,
    /// Absent until the work has begun.
    run: Option<Measurement>,
}

/// The span of one operation.
struct Watcher {
    span: OperationSpan,
    queued: Instant,
    /// Present for a task that shares the operation with others.
    member: Option<Arc<Completion>>,
}

#[derive(Clone)]
pub(super) struct Measurement {
    ready: Instant,
    /// Absent for work that the host carries out.
    on_device: Option<Arc<Interval>>,
    /// How many operations ran in it.
    operations: usize,
    /// Only one operation of a batch is drawn.
    is_drawn: bool,
}

impl Measurement {
    /// Has `submit` put the work of some operations on the stream, between two readings of the
    /// clock. The work goes ahead even if they fail.
    ///
    /// # Safety
    ///
    /// `clock`, `driver` and `stream` are one device's.
    pub(super) unsafe fn on_device<T>(
        clock: &Clock,
        (driver, stream): (&Bound<'_>, RawStream),
        operations: usize,
        submit: impl FnOnce() -> T,
    ) -> (T, Result<Self>) {
        // SAFETY: the caller's promise.
        let (outcome, interval) = unsafe { clock.measure(driver, stream, submit) };
        let run = interval.map(|interval| Self {
            ready: interval.recorded,
            on_device: Some(Arc::new(interval)),
            operations,
            is_drawn: true,
        });
        (outcome, run)
    }

    /// The same measurement for one operation of its batch.
    fn share(&mut self) -> Self {
        let is_drawn = std::mem::take(&mut self.is_drawn);
        Self {
            is_drawn,
            ..self.clone()
        }
    }
}

impl Stopwatch {
    /// A stopwatch for an operation that is being queued, if anybody wants its times.
    #[cold]
    pub(super) fn start(is_demanded: bool, span: Option<OperationSpan>) -> Option<Box<Self>> {
        (is_demanded || span.is_some() || trace::is_recording()).then(|| {
            let mut stopwatch = Self::new(is_demanded);
            span.into_iter().for_each(|span| stopwatch.add(span, None));
            stopwatch
        })
    }

    pub(super) fn new(is_demanded: bool) -> Box<Self> {
        Box::new(Self {
            queued: Instant::now(),
            is_demanded,
            graph_lookup: None,
            spans: SmallVec::new(),
            run: None,
        })
    }

    pub(super) fn add(&mut self, span: OperationSpan, member: Option<Arc<Completion>>) {
        let queued = member.as_ref().map_or(self.queued, |_| Instant::now());
        self.spans.push(Watcher {
            span,
            queued,
            member,
        });
    }

    /// Fails if the times were asked for and cannot be had.
    pub(super) fn note(&mut self, run: &mut Result<Measurement>) -> Result<()> {
        match run {
            Ok(run) => self.run = Some(run.share()),
            Err(error) if self.is_demanded => return Err(error.clone()),
            Err(_) => {}
        }
        Ok(())
    }

    pub(super) fn note_start_on_host(&mut self) {
        self.run = Some(Measurement {
            ready: Instant::now(),
            on_device: None,
            operations: 1,
            is_drawn: true,
        });
    }

    /// For an operation that is done, before anybody is woken.
    #[cold]
    pub(super) fn report(
        self,
        completion: &Completion,
        Description { kind, bytes }: Description,
        kernels: impl Names,
        (device, stream): (DeviceId, u64),
    ) {
        let result = completion.result();
        let timing = self.timing();
        if let Some(timing) = timing.filter(|_| self.is_demanded && result.is_ok()) {
            completion.set_timing(timing);
        }
        let measured = timing.zip(self.run.as_ref());
        if let Some((timing, run)) = measured.filter(|(_, run)| run.is_drawn && kind != Kind::Wait)
        {
            let is_batch = run.operations > 1 && kind != Kind::Task;
            trace::record(|| Slice {
                track: Track::Stream {
                    device: device.to_string(),
                    id: stream,
                },
                category: if is_batch { Kind::Launch } else { kind }.name(),
                name: match kernels.joined() {
                    _ if is_batch => "batch".to_owned(),
                    names => names.unwrap_or_else(|| kind.name().to_owned()),
                },
                queued: timing.queued,
                started: timing.started,
                ended: timing.ended,
                bytes: bytes.filter(|_| !is_batch),
                operations: run.operations,
                error: result.as_ref().err().map(ToString::to_string),
            });
        }
        for watcher in self.spans {
            if let Some((timing, run)) = measured {
                watcher.span.note_outcome(Outcome {
                    queue_time: timing.started - watcher.queued,
                    device_time: timing.duration(),
                    shared_by: run.operations,
                    graph_lookup: self.graph_lookup,
                });
            }
            let own = watcher.member.map(|member| member.result());
            if let Err(error) = own.unwrap_or(Ok(())).and(result.clone()) {
                watcher.span.note_error(&error);
            }
        }
    }

    fn timing(&self) -> Option<Timing> {
        let run = self.run.as_ref()?;
        let [started, ended] = match &run.on_device {
            Some(interval) => interval.on_host()?,
            None => [run.ready, Instant::now()],
        };
        Some(Timing {
            queued: self.queued,
            ready: run.ready,
            started,
            ended,
        })
    }
}
