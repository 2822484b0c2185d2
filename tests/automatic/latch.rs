//! What turns the short kernel `mix_latched` into a gate, with no change to its launch.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use async_hip::{Device, DevicePtr};

use crate::support::eventually;

#[repr(C)]
pub struct Latch {
    is_shut: AtomicU32,
    is_armed: AtomicU32,
    arrivals: AtomicU32,
}

/// Dropping it opens the latch, so that a test that fails leaves no kernel running.
#[must_use]
pub struct Shut {
    latch: &'static Latch,
    arrivals: u32,
}

impl Latch {
    pub async fn new(device: &Device) -> &'static Self {
        let words = Box::leak(Box::new(device.pinned::<u32>(3).await.unwrap()));
        // SAFETY: the three words are leaked, and used only through this from now on.
        unsafe { &*words.as_mut_ptr().cast() }
    }

    pub fn address(&'static self) -> DevicePtr {
        DevicePtr::from_raw(self.is_shut.as_ptr().cast())
    }

    /// How many launches have begun, if they ran one after another.
    pub fn arrivals(&self) -> u32 {
        self.arrivals.load(SeqCst)
    }

    pub fn shut(&'static self) -> Shut {
        self.is_shut.store(1, SeqCst);
        Shut {
            latch: self,
            arrivals: self.arrivals(),
        }
    }

    /// Makes the kernel trap once the latch is open.
    pub fn arm(&self) {
        self.is_armed.store(1, SeqCst);
    }
}

impl Shut {
    pub async fn reached(&self) {
        let is_reached = || self.latch.arrivals() != self.arrivals;
        eventually("the latch was reached", is_reached).await;
    }

    /// Fails if the kernel had to time out.
    #[track_caller]
    pub fn open(self) {
        let is_shut = self.latch.is_shut.load(SeqCst);
        assert_eq!(is_shut, 1, "something waited for the latch");
    }
}

impl Drop for Shut {
    fn drop(&mut self) {
        self.latch.is_shut.store(0, SeqCst);
    }
}
