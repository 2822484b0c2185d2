//! The span and the timeline's slice of a scope, or of a task on the CPU.

use std::any::type_name;
use std::fmt::Display;
use std::panic::Location;
use std::time::Instant;

use tracing::Span;
use tracing::field::{Empty, display};

use super::span::PortableSpan;
use super::{Slice, Track};
use crate::error::Error;

const TARGET: &str = "async_hip::scope";

/// Empty while there is no subscriber and no timeline. It ends when it is dropped.
#[derive(Default)]
pub(crate) struct CpuTask(Option<Box<Watched>>);

struct Watched {
    span: PortableSpan,
    track: Track,
    name: String,
    queued: Instant,
    started: Option<Instant>,
    error: Option<Error>,
}

impl CpuTask {
    /// A scope, named for its body.
    #[inline]
    #[track_caller]
    pub(crate) fn scope<Body>(_: &Body, device: impl Display) -> Self {
        let place = Location::caller();
        Self::new(
            Track::Scopes,
            || name_of::<Body>(place),
            |name| tracing::debug_span!(target: TARGET, "scope", name, %device, error = Empty),
        )
    }

    /// A scope's child, named for its future or closure.
    #[inline]
    #[track_caller]
    pub(crate) fn child<Code>(_: &Code) -> Self {
        let place = Location::caller();
        Self::new(
            Track::Cpu,
            || name_of::<Code>(place),
            |name| tracing::debug_span!(target: TARGET, "cpu_task", name, queue_us = Empty, error = Empty),
        )
    }

    /// A task that a kernel has spawned, and that begins now. It has no caller, and so no span.
    #[inline]
    pub(crate) fn spawned(name: &str) -> Self {
        if !super::is_recording() {
            return Self(None);
        }
        let mut task = Self::new(Track::Cpu, || name.to_owned(), |_| Span::none());
        task.begin();
        task
    }

    #[inline]
    fn new(track: Track, name: impl FnOnce() -> String, span: impl FnOnce(&str) -> Span) -> Self {
        Self(super::is_on().then(|| {
            let name = name();
            Box::new(Watched {
                span: PortableSpan::new(span(&name)),
                track,
                name,
                queued: Instant::now(),
                started: None,
                error: None,
            })
        }))
    }

    pub(crate) fn is_scope(&self) -> bool {
        (self.0.as_ref()).is_some_and(|watched| watched.track == Track::Scopes)
    }

    pub(crate) fn begin(&mut self) {
        if let Some(watched) = &mut self.0 {
            let waited = *watched.started.insert(Instant::now()) - watched.queued;
            (watched.span).record("queue_us", waited.as_nanos() as f64 / 1e3);
        }
    }

    /// Runs a stretch of the task's code, within its span.
    #[inline]
    pub(crate) fn run<R>(&self, code: impl FnOnce() -> R) -> R {
        let _entered = self.0.as_ref().map(|watched| watched.span.enter());
        code()
    }

    pub(crate) fn end(self, result: &Result<(), Error>) {
        if let (Some(mut watched), Err(error)) = (self.0, result) {
            watched.span.record("error", display(error));
            watched.error = Some(error.clone());
        }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let Some(started) = self.started else { return };
        super::record(|| Slice {
            track: self.track.clone(),
            category: if self.track == Track::Cpu {
                "cpu_task"
            } else {
                "scope"
            },
            name: std::mem::take(&mut self.name),
            queued: self.queued,
            started,
            ended: Instant::now(),
            bytes: None,
            operations: 1,
            error: self.error.as_ref().map(Error::to_string),
        });
    }
}

/// Such as `resize (main.rs:40)`: the function that the code is, or is in, and the call's place.
fn name_of<Code>(place: &Location<'_>) -> String {
    let path = type_name::<Code>().split('<').next().unwrap_or_default();
    let function = path.rsplit("::").find(|part| !part.starts_with('{'));
    let file = place.file().rsplit('/').next().unwrap_or_default();
    match function.filter(|name| !name.is_empty()) {
        Some(function) => format!("{function} ({file}:{})", place.line()),
        None => format!("{file}:{}", place.line()),
    }
}
