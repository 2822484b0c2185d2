//! Finds out whether two devices can copy to each other directly.

use std::sync::Arc;

use super::Pool;
use crate::backend::{Direction, RawCopy};
use crate::error::Result;
use crate::runtime::{BlockingStream, Engine};

const WORD: usize = size_of::<u64>();

/// Stalling.
pub(super) fn connect(one: &Arc<Engine>, other: &Arc<Engine>) {
    let shares = |owner: &Engine, peer: &Engine| {
        let index = peer.info().id.index();
        let shared = owner.stalling_call(|driver| Ok(driver.share_memory_with(index)));
        shared.unwrap_or(false)
    };
    if !shares(one, other) || !shares(other, one) {
        return;
    }
    // Some drivers and boards report peer access, and then lose such copies without an error.
    if delivers(one, other).unwrap_or(false) && delivers(other, one).unwrap_or(false) {
        one.add_peer(other);
        other.add_peer(one);
    } else {
        let (one, other) = (one.info().id, other.info().id);
        tracing::warn!(%one, %other, "direct copies do not work, so they will go through the host");
    }
}

/// Whether a copy arrives, when either device makes it.
fn delivers(source: &Arc<Engine>, target: &Arc<Engine>) -> Result<bool> {
    let (from, to) = (Scratch::new(source)?, Scratch::new(target)?);
    let direction = Direction::Peer {
        from: source.info().id.index(),
        to: target.info().id.index(),
    };
    for (value, copier) in [(1, &from), (2, &to)] {
        from.write(value)?;
        to.write(0)?;
        // SAFETY: both words are this function's own.
        unsafe { copier.copy(direction, from.address, to.address) }?;
        if to.read()? != value {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Gives `copy` the address of a word that holds `value`, and returns what it holds afterwards.
/// An error leaks the word, since the copy may go on.
fn with_host_word(value: u64, copy: impl FnOnce(usize) -> Result<()>) -> Result<u64> {
    let word = Box::into_raw(Box::new(value));
    copy(word.expose_provenance())?;
    // SAFETY: it is the box from above, and the copy has ended.
    Ok(*unsafe { Box::from_raw(word) })
}

/// One word of device memory.
struct Scratch<'a> {
    engine: &'a Arc<Engine>,
    stream: BlockingStream,
    address: usize,
}

impl<'a> Scratch<'a> {
    fn new(engine: &'a Arc<Engine>) -> Result<Self> {
        Ok(Self {
            engine,
            stream: BlockingStream::open(engine)?,
            address: engine.slow_call(|driver| driver.allocate(WORD))?,
        })
    }

    fn write(&self, value: u64) -> Result<()> {
        // SAFETY: both words are this function's own.
        let upload = |host| unsafe { self.copy(Direction::HostToDevice, host, self.address) };
        with_host_word(value, upload).map(drop)
    }

    fn read(&self) -> Result<u64> {
        // SAFETY: both words are this function's own.
        with_host_word(0, |host| unsafe {
            self.copy(Direction::DeviceToHost, self.address, host)
        })
    }

    /// # Safety
    ///
    /// As for [`BlockingStream::copy`].
    unsafe fn copy(&self, direction: Direction, from: usize, to: usize) -> Result<()> {
        let bytes = WORD;
        // SAFETY: the caller's promise.
        unsafe {
            self.stream.copy(RawCopy {
                direction,
                from,
                to,
                bytes,
            })
        }
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        // SAFETY: every copy has been waited for, or abandoned.
        unsafe { Pool::dispose(self.engine, self.address, WORD) };
    }
}
