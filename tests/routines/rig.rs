//! The routines and devices that the tests share.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_hip::{Kernel, Out, Routine};

use crate::support::{self, Fixture};

pub type Append = (Out<[u32]>, u32);

/// A device of the backend under test, where closures get copies, and one where they do not.
pub async fn both_routes() -> [Fixture; 2] {
    [support::device().await, plain_cpu().await]
}

/// A CPU device that no other test has.
pub async fn plain_cpu() -> Fixture {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    support::named(&format!("cpu:{}", NEXT.fetch_add(1, SeqCst))).await
}

pub async fn append_kernel(device: &Fixture) -> Kernel<Append> {
    let module = device.module(include_str!("../kernels/routines.hip")).await;
    // SAFETY: it stays within its slice, for any shape.
    unsafe { module.kernel("append") }.unwrap()
}

/// Does what the kernel does.
pub fn append_closure() -> Routine<Append> {
    Routine::<Append>::new("append").with_closure("rust", |(data, digit)| {
        data.iter_mut().for_each(|x| *x = *x * 10 + digit);
        Ok(())
    })
}

/// Keeps closures running until it is dropped.
#[derive(Default)]
pub struct Latch(Arc<AtomicUsize>);

impl Latch {
    /// Like [`append_closure`], but waits first. It fails rather than wait for ever.
    pub fn append(&self) -> Routine<Append> {
        self.append_and_note(Arc::default())
    }

    /// Sets `has_ended` as the closure's last act.
    pub fn append_and_note(&self, has_ended: Arc<AtomicBool>) -> Routine<Append> {
        let latch = Arc::downgrade(&self.0);
        Routine::<Append>::new("held").with_closure("rust", move |(data, digit)| {
            wait(&latch)?;
            data.iter_mut().for_each(|x| *x = *x * 10 + digit);
            has_ended.store(true, SeqCst);
            Ok(())
        })
    }

    pub async fn reached(&self) {
        support::eventually("a closure started", || self.0.load(SeqCst) > 0).await;
    }
}

fn wait(latch: &Weak<AtomicUsize>) -> Result<(), &'static str> {
    if let Some(arrivals) = latch.upgrade() {
        arrivals.fetch_add(1, SeqCst);
    }
    let deadline = Instant::now() + Duration::from_secs(60);
    while latch.strong_count() > 0 {
        if Instant::now() > deadline {
            return Err("something waited for a latch");
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}
