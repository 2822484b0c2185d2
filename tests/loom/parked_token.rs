//! A token that is parked while operations gather has one holder at a time, and is never forgotten.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicUsize;
use loom::thread::{self, JoinHandle};

use crate::gathering::Gathering;
use crate::sys::sync::Mutex;

struct Stream {
    gathering: Gathering,
    /// How often the token has been parked, and claimed. loom fails a use that the token does not order.
    uses: UnsafeCell<(usize, usize)>,
    /// How many entries the submitters have for it.
    watches: Mutex<usize>,
    /// For the checks alone, so it orders nothing.
    holders: AtomicUsize,
}

impl Stream {
    /// The caller has its token.
    fn new() -> Arc<Self> {
        #[allow(clippy::arc_with_non_send_sync, reason = "loom has one real thread")]
        Arc::new(Self {
            gathering: Gathering::new(),
            uses: UnsafeCell::new((0, 0)),
            watches: Mutex::new(0),
            holders: AtomicUsize::new(1),
        })
    }

    fn note_claim(&self) {
        assert_eq!(self.holders.fetch_add(1, Relaxed), 0, "it has two holders");
        // SAFETY: loom checks that only the token's holder is here.
        self.uses.with_mut(|uses| unsafe { (*uses).1 += 1 });
    }

    /// Returns whether the caller has the token again.
    fn park(&self, oldest: u64) -> bool {
        // SAFETY: as in `note_claim`.
        self.uses.with_mut(|uses| unsafe { (*uses).0 += 1 });
        self.holders.fetch_sub(1, Relaxed);
        let parked = self.gathering.park(oldest);
        if parked.is_unwatched {
            *self.watches.lock() += 1;
        }
        if parked.is_reclaimed {
            self.note_claim();
        }
        parked.is_reclaimed
    }

    /// Returns whether the caller now has the token.
    fn flush(&self, number: u64) -> bool {
        let is_claimed = self.gathering.flush(number);
        if is_claimed {
            self.note_claim();
        }
        is_claimed
    }

    /// As a submitter does when the stream has been quiet.
    fn look(&self, newest: u64) -> bool {
        let mut watches = self.watches.lock();
        if *watches == 0 {
            return false;
        }
        let is_claimed = self.flush(newest);
        *watches -= usize::from(self.gathering.unwatch());
        is_claimed
    }

    /// For when all threads have ended. Returns whether the token is parked.
    fn settle(&self) -> bool {
        // SAFETY: no other thread is left.
        let (parkings, claims) = self.uses.with(|uses| unsafe { *uses });
        assert_eq!(self.gathering.parkings(), parkings as u64);
        let (is_parked, watches) = (parkings > claims, *self.watches.lock());
        assert!(watches <= 1, "it is watched twice");
        assert!(
            !is_parked || watches == 1,
            "nobody watches the parked token"
        );
        assert_eq!(self.gathering.unwatch(), !is_parked);
        is_parked
    }
}

fn beside<T: 'static>(
    stream: &Arc<Stream>,
    act: impl FnOnce(&Stream) -> T + 'static,
) -> JoinHandle<T> {
    let stream = stream.clone();
    thread::spawn(move || act(&stream))
}

/// All their interleavings would take too long.
fn model_of_three_threads(body: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(body);
}

#[test]
fn a_flush_that_races_the_parking_frees_the_token_once() {
    loom::model(|| {
        let stream = Stream::new();
        let flush = beside(&stream, |stream| stream.flush(1));
        let is_reclaimed = stream.park(1);
        assert_ne!(flush.join().unwrap(), is_reclaimed);
        assert!(!stream.settle());
    });
}

#[test]
fn of_two_flushes_and_the_parker_exactly_one_gets_the_token() {
    for numbers in [[2, 2], [2, 3], [1, 2]] {
        model_of_three_threads(move || {
            let stream = Stream::new();
            let flushes = numbers.map(|number| beside(&stream, move |it| it.flush(number)));
            let is_reclaimed = stream.park(2);
            let claims = flushes.map(|flush| usize::from(flush.join().unwrap()));
            assert_eq!(claims[0] + claims[1] + usize::from(is_reclaimed), 1);
            assert!(!stream.settle());
        });
    }
}

#[test]
fn a_token_that_a_flush_of_earlier_work_leaves_parked_is_freed_by_the_next_look() {
    loom::model(|| {
        let stream = Stream::new();
        let flush = beside(&stream, |stream| stream.flush(1));
        assert!(!stream.park(2));
        let is_claimed = flush.join().unwrap();
        assert_eq!(stream.settle(), !is_claimed);
        assert_eq!(stream.look(2), !is_claimed);
    });
}

#[test]
fn a_token_that_is_parked_again_during_a_look_is_still_watched() {
    for newest in [1, 2] {
        loom::model(move || {
            let stream = Stream::new();
            assert!(!stream.park(1) && stream.flush(1));
            let look = beside(&stream, move |stream| stream.look(newest));
            let is_reclaimed = stream.park(2);
            let is_claimed = look.join().unwrap() || is_reclaimed;
            assert_eq!(stream.settle(), !is_claimed);
            assert_eq!(stream.look(2), !is_claimed);
        });
    }
}

/// Whoever gets the token submits the first run, and parks it again for the second.
#[test]
fn a_caller_a_waiter_and_a_submitter_never_lose_the_token() {
    model_of_three_threads(|| {
        let stream = Stream::new();
        let waiter = beside(&stream, |stream| stream.flush(1) && stream.park(2));
        let submitter = beside(&stream, |stream| stream.look(1) && stream.park(2));
        let caller = stream.park(1) && stream.park(2);
        assert!(!(caller | waiter.join().unwrap() | submitter.join().unwrap()));
        assert!(stream.settle());
        assert!(stream.look(2));
    });
}
