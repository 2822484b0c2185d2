//! Runs the library's own synchronisation code under loom, which tries every interleaving.
//!
//! The files are included as they are. This crate stands in for what they import.

#[allow(dead_code, reason = "the models use a part")]
#[path = "../../src/runtime/backlog.rs"]
mod backlog;
#[path = "../../src/completion/state/mod.rs"]
#[allow(dead_code, reason = "the models use a part")]
mod completion;
#[allow(dead_code, reason = "the models use a part")]
#[path = "../../src/runtime/in_flight/fifo.rs"]
mod fifo;
#[path = "../../src/runtime/gathering.rs"]
mod gathering;
#[path = "../../src/runtime/reactor/inbox.rs"]
mod inbox;

mod commit;
mod parked_token;
mod parking;
mod submit_token;
mod sys;
mod waking;

/// The models give no operation a position.
enum Position {}

impl Position {
    fn stream_id(&self) -> usize {
        match *self {}
    }

    fn number(&self) -> u64 {
        match *self {}
    }

    fn set_number(&self, _: u64) {}
}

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
