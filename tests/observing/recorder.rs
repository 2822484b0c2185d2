//! The process's subscriber, which keeps every span that has closed.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Mutex, Once};

use tracing::Subscriber;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

static CLOSED: Mutex<Vec<Closed>> = Mutex::new(Vec::new());

#[derive(Clone, Debug)]
pub struct Closed {
    /// The names from the outermost span down, such as `request/scope/fill`.
    pub path: String,
    pub target: &'static str,
    pub fields: BTreeMap<&'static str, String>,
}

impl Closed {
    pub fn number(&self, field: &str) -> f64 {
        self.fields[field].parse().unwrap()
    }
}

pub fn start_afresh() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        tracing::subscriber::set_global_default(Registry::default().with(Recorder)).unwrap();
    });
    CLOSED.lock().unwrap().clear();
}

pub fn closed(path: &str) -> Vec<Closed> {
    let all = CLOSED.lock().unwrap();
    Vec::from_iter(all.iter().filter(|span| span.path == path).cloned())
}

#[track_caller]
pub fn only(path: &str) -> Closed {
    let mut found = closed(path);
    assert_eq!(
        found.len(),
        1,
        "{path} in {:#?}",
        CLOSED.lock().unwrap().clone()
    );
    found.remove(0)
}

pub struct Recorder;

fn into(span: &mut Closed) -> impl FnMut(&Field, &dyn Debug) {
    |field, value| {
        let text = format!("{value:?}");
        (span.fields).insert(field.name(), text.trim_matches('"').to_owned());
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let span = context.span(id).unwrap();
        let mut closed = Closed {
            path: Vec::from_iter(span.scope().from_root().map(|s| s.name())).join("/"),
            target: span.metadata().target(),
            fields: BTreeMap::new(),
        };
        attributes.record(&mut into(&mut closed));
        span.extensions_mut().insert(closed);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let span = context.span(id).unwrap();
        values.record(&mut into(span.extensions_mut().get_mut().unwrap()));
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let closed = context.span(&id).unwrap().extensions_mut().remove();
        CLOSED.lock().unwrap().extend(closed);
    }
}
