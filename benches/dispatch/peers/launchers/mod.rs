//! Each contender's way to launch the `count` kernels on a stream and await it.

pub mod callbacks;
#[cfg(feature = "cuda-async")]
pub mod cuda_async;
pub mod cudarc;
pub mod ours;

use async_hip::{Backend, DeviceId};
use serde::{Deserialize, Serialize};

use super::contenders::Way;
use crate::Result;
use crate::raw::{Raw, RawCounters};
use crate::sequence::{Launch, Sums};

const STREAMS: usize = 64;

/// A stream, with counters of its own.
pub trait Launcher: Send + Sync + 'static {
    fn launch(&self, launch: Launch) -> impl Future<Output = Result<()>> + Send;

    fn sums(&self) -> impl Future<Output = Result<Sums>> + Send;
}

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub way: Way,
    pub is_cuda: bool,
    pub index: usize,
    pub image: Vec<u8>,
}

impl Setup {
    fn device(&self) -> DeviceId {
        let backend = match self.is_cuda {
            true => Backend::Cuda,
            false => Backend::Hip,
        };
        DeviceId::new(backend, self.index)
    }

    /// The peers get bare pointers, which spares them their own tracking of buffers.
    fn bare_counters(&self) -> Result<impl Iterator<Item = BareCounters>> {
        let raw = &*Box::leak(Box::new(Raw::new(self.device(), &self.image)?));
        Ok((0..STREAMS).map(move |_| BareCounters {
            raw,
            memory: raw.enter().allocate_counters(),
        }))
    }
}

struct BareCounters {
    raw: &'static Raw,
    memory: RawCounters,
}

impl BareCounters {
    /// On another stream, so a future that resolves before its kernel has run may be caught.
    fn read(&self) -> Sums {
        self.raw.enter().read_counters(self.memory)
    }
}
