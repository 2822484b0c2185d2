//! The buffers that the library's `count` and `busy` kernels add to.

use async_hip::{Atomic, Buffer, Kernel, Op, Shape, Stream};

use crate::Result;
use crate::sequence::{BLOCK, BUFFERS, Launch, Sums, counter_len};

pub type Counting = Kernel<(Atomic<[u64]>, u32)>;

pub struct Counters(Vec<Buffer<u64>>);

impl Counters {
    pub async fn new(stream: &Stream) -> Result<Self> {
        let mut buffers = Vec::new();
        for buffer in 0..BUFFERS {
            buffers.push(stream.zeros(counter_len(buffer)).await?);
        }
        Ok(Self(buffers))
    }

    pub fn of(&self, launch: Launch) -> &Buffer<u64> {
        &self.0[launch.buffer]
    }

    pub fn launch(&self, stream: &Stream, kernels: &[Counting], launch: Launch) -> Op<()> {
        let arguments = (&**self.of(launch), launch.amount);
        stream.launch(&kernels[launch.kernel], Shape::new(1, BLOCK), arguments)
    }

    pub async fn read(&self, stream: &Stream) -> Result<Sums> {
        let mut sums = Sums::default();
        for (sum, buffer) in sums.iter_mut().zip(&self.0) {
            *sum = stream.download(buffer).await?[0];
        }
        Ok(sums)
    }
}
