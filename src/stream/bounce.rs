//! The memory that one chunk of a borrowed copy passes through.

use std::ptr;
use std::sync::Arc;

use super::Stream;
use super::staged::StagingBlock;
use crate::backend::Backend;
use crate::completion::Event;
use crate::device::{CHUNK, SMALL_BLOCK};
use crate::error::Result;
use crate::memory::{HostBuffer, HostBufferMut, Readable, Writable};
use crate::runtime::Hold;

/// Up to a chunk's worth of bytes, for copies on the stream that it was made for.
pub(super) struct Bounce {
    memory: Memory,
    len: usize,
}

enum Memory {
    Pinned(Arc<StagingBlock>),
    Pageable(Vec<u8>),
}

impl Bounce {
    /// Pinned if the quotas allow. It never waits for them: a forgotten future keeps its share.
    pub(super) async fn new(stream: &Stream) -> Result<Self> {
        let staging = &stream.device.0.staging;
        let blocks = (CHUNK / SMALL_BLOCK) as u32;
        let quotas = (
            stream.staging_quota.clone().try_acquire_many_owned(blocks),
            staging.spare_chunks.clone().try_acquire_owned(),
        );
        let memory = if let (Ok(of_stream), Ok(of_device)) = quotas {
            let block = StagingBlock {
                memory: staging.chunks.allocate(CHUNK)?,
                _stream_quota: of_stream,
                _device_quota: Some(of_device),
            };
            if let Some(arrival) = block.memory.allocation().arrival() {
                Event::new(arrival.clone()).await?;
            }
            Memory::Pinned(Arc::new(block))
        } else {
            Memory::Pageable(vec![0; CHUNK])
        };
        Ok(Self { memory, len: CHUNK })
    }

    pub(super) fn set_len(&mut self, len: usize) {
        assert!(len <= CHUNK);
        self.len = len;
    }
}

impl HostBuffer<u8> for Bounce {}
impl HostBufferMut<u8> for Bounce {}

impl Readable<u8> for Bounce {
    fn elements(&self) -> &[u8] {
        match &self.memory {
            Memory::Pageable(bytes) => &bytes[..self.len],
            // SAFETY: the block is an initialised chunk, and a copy that uses it owns `self`.
            Memory::Pinned(block) => unsafe {
                std::slice::from_raw_parts(ptr::with_exposed_provenance(block.address()), self.len)
            },
        }
    }

    fn pinned_for(&self, _: Backend) -> Option<Hold> {
        match &self.memory {
            Memory::Pinned(block) => Some(block.clone()),
            Memory::Pageable(_) => None,
        }
    }
}

impl Writable<u8> for Bounce {
    fn elements_mut(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Pageable(bytes) => &mut bytes[..self.len],
            // SAFETY: as for `elements`.
            Memory::Pinned(block) => unsafe {
                let start = ptr::with_exposed_provenance_mut(block.address());
                std::slice::from_raw_parts_mut(start, self.len)
            },
        }
    }
}
