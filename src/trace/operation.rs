//! The span of an operation on a stream.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use tracing::field::{Empty, display};

use super::span::PortableSpan;
use crate::error::Error;

/// What an operation does.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Description {
    pub kind: Kind,
    /// How many it copies or fills.
    pub bytes: Option<usize>,
}

impl From<Kind> for Description {
    fn from(kind: Kind) -> Self {
        Self { kind, bytes: None }
    }
}

/// Adds the names of the kernels that an operation runs.
pub(crate) trait Names: Fn(&mut BTreeSet<String>) {
    fn joined(&self) -> Option<String> {
        let mut names = BTreeSet::new();
        self(&mut names);
        (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
    }
}

impl<F: Fn(&mut BTreeSet<String>)> Names for F {}

// A span's name must be a literal at its own call site.
macro_rules! kinds {
    ($($kind:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            pub(crate) fn moving(self, bytes: usize) -> Description {
                Description { kind: self, bytes: Some(bytes) }
            }
        }

        impl OperationSpan {
            /// A child of the current span, if a subscriber wants it.
            pub(crate) fn open(
                Description { kind, bytes }: Description,
                kernels: impl Names,
                device: impl Display,
                stream: u64,
            ) -> Option<Self> {
                if !super::may_have_spans() {
                    return None;
                }
                let span = match kind {
                    $(Kind::$kind => tracing::debug_span!(
                        target: "async_hip::operation",
                        $name,
                        %device,
                        stream,
                        kernel = kernels.joined(),
                        bytes,
                        queue_us = Empty,
                        device_us = Empty,
                        shared_by = Empty,
                        graph = Empty,
                        error = Empty,
                    ),)*
                };
                (!span.is_disabled()).then(|| Self(PortableSpan::new(span)))
            }
        }
    };
}

kinds! {
    Launch "launch",
    Upload "upload",
    Download "download",
    Copy "copy",
    Fill "fill",
    Replay "replay",
    Task "task",
    Parent "parent",
    Closure "closure",
    Foreign "foreign",
    Wait "wait",
}

/// It is never entered, and closes when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct OperationSpan(PortableSpan);

/// How the work of one or more operations went.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    /// From the call until the work began.
    pub queue_time: Duration,
    pub device_time: Duration,
    /// How many operations ran as one, in that time.
    pub shared_by: usize,
    /// Present in a run that could have left as an automatic graph: `hit` or `miss`.
    pub graph_lookup: Option<&'static str>,
}

impl OperationSpan {
    pub(crate) fn note_outcome(&self, outcome: Outcome) {
        let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
        self.0.record("queue_us", micros(outcome.queue_time));
        self.0.record("device_us", micros(outcome.device_time));
        self.0.record("graph", outcome.graph_lookup);
        if outcome.shared_by > 1 {
            self.0.record("shared_by", outcome.shared_by);
        }
    }

    pub(crate) fn note_error(&self, error: &Error) {
        self.0.record("error", display(error));
    }
}
