//! The reactor never sleeps through a post, a ring or a close. If it did, loom would report a
//! deadlock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use loom::sync::atomic::AtomicBool;
use loom::thread::{self, JoinHandle};

use crate::inbox::Inbox;

const PARK: Option<Duration> = None;
const SLEEP: Option<Duration> = Some(Duration::from_secs(1));

fn beside(inbox: &Arc<Inbox<u8>>, act: impl FnOnce(&Inbox<u8>) + 'static) -> JoinHandle<()> {
    let inbox = inbox.clone();
    thread::spawn(move || act(&inbox))
}

#[test]
fn every_post_reaches_a_parked_reactor_once() {
    loom::model(|| {
        let inbox = Arc::new(Inbox::new());
        beside(&inbox, |inbox| inbox.post(1, false));
        beside(&inbox, |inbox| inbox.post(2, true));
        let mut items = Vec::new();
        while items.len() < 2 {
            assert!(inbox.collect(PARK, &mut items));
        }
        items.sort_unstable();
        assert_eq!(items, [1, 2]);
    });
}

#[test]
fn an_urgent_post_ends_a_sleep() {
    loom::model(|| {
        let inbox = Arc::new(Inbox::new());
        beside(&inbox, |inbox| {
            inbox.post(1, false);
            inbox.post(2, true);
        });
        let mut items = Vec::new();
        assert!(inbox.collect(SLEEP, &mut items));
        assert_eq!(items, [1, 2]);
    });
}

#[test]
fn a_ring_ends_the_present_or_the_next_sleep() {
    for pause in [PARK, SLEEP] {
        loom::model(move || {
            let inbox = Arc::new(Inbox::new());
            let reason = Arc::new(AtomicBool::new(false));
            let given = reason.clone();
            beside(&inbox, |inbox| inbox.ring());
            beside(&inbox, move |inbox| {
                given.store(true, Relaxed);
                inbox.ring();
            });
            while !reason.load(Relaxed) {
                assert!(inbox.collect(pause, &mut Vec::new()));
            }
        });
    }
}

#[test]
fn closing_ends_the_reactor_after_the_last_post() {
    loom::model(|| {
        let inbox = Arc::new(Inbox::new());
        beside(&inbox, |inbox| {
            inbox.post(1, false);
            inbox.post(2, false);
            inbox.close();
        });
        let mut items = Vec::new();
        while inbox.collect(PARK, &mut items) {}
        assert_eq!(items, [1, 2]);
    });
}
