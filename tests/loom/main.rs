//! Runs the library's own synchronisation code under loom, which tries every interleaving.
//!
//! The three files are included as they are. This crate stands in for what they import.

#[allow(dead_code, reason = "the models use a part")]
#[path = "../../src/runtime/backlog.rs"]
mod backlog;
#[path = "../../src/completion/state/mod.rs"]
#[allow(dead_code, reason = "the models use a part")]
mod completion;
#[path = "../../src/runtime/reactor/inbox.rs"]
mod inbox;

mod parking;
mod sys;
mod turns;
mod waking;

struct Place;

#[derive(Clone, Copy)]
struct Timing;

mod error {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum Error {
        Cancelled,
        Fault,
        Poisoned {},
    }

    impl Error {
        pub fn into_poison(self, _: Option<&str>) -> Self {
            Self::Poisoned {}
        }
    }

    pub type Result<T> = std::result::Result<T, Error>;
}
