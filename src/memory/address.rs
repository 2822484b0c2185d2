//! Addresses that users take for themselves.
//!
//! The library cannot fill those in later, and a call cannot wait for memory. So an address that is
//! taken too early is null. Untyped launches and foreign work on that allocation are then refused,
//! until the user has awaited the address of any part of it.

use std::sync::atomic::Ordering::Relaxed;

use super::Region;
use crate::completion::{Stage, Wait};
use crate::error::{Error, Result};

impl Region {
    /// Zero if the memory has not come.
    pub(crate) fn address_now(&self) -> usize {
        if self.pending_arrival().is_none() {
            return self.address();
        }
        self.set_address_missed(true);
        0
    }

    pub(crate) async fn address_when_allocated(&self) -> Result<usize> {
        if let Some(arrival) = self.pending_arrival() {
            Wait::new(arrival.wait().clone(), Stage::Done).await?;
        }
        self.set_address_missed(false);
        Ok(self.address())
    }

    /// For work that reaches the region through an address that the user has taken.
    pub(crate) fn check_address_not_missed(&self) -> Result<()> {
        let pooled = self.pool_allocation().filter(|_| self.bytes() > 0);
        if pooled.is_some_and(|pooled| pooled.is_address_missed.load(Relaxed)) {
            return Err(Error::NoAddress);
        }
        Ok(())
    }

    fn set_address_missed(&self, is_missed: bool) {
        if let Some(pooled) = self.pool_allocation().filter(|_| self.bytes() > 0) {
            pooled.is_address_missed.store(is_missed, Relaxed);
        }
    }
}
