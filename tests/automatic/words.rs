//! A buffer, and what it should hold once the work queued on it has run.

use async_hip::{Buffer, Op, Shape, Stream};

use crate::assertions::assert_same;
use crate::latch::Latch;
use crate::rig::Rig;

pub struct Words {
    pub buffer: Buffer<u32>,
    pub expected: Vec<u32>,
}

pub fn one_thread() -> Shape {
    Shape::new(1, 1)
}

/// What the kernels do to each word.
pub fn mix(words: &mut [u32], value: u32) {
    for word in words {
        *word = word.wrapping_mul(31).wrapping_add(value);
    }
}

impl Words {
    pub async fn new(stream: &Stream, len: usize) -> Self {
        let expected = Vec::from_iter(1..=len as u32);
        let buffer = stream.upload(expected.clone()).await.unwrap();
        Self { buffer, expected }
    }

    /// Launches the kernel `mix_{kernel}`.
    pub fn mix(&mut self, gpu: &Rig, stream: &Stream, kernel: usize, value: u32) -> Op<()> {
        mix(&mut self.expected, value + kernel as u32);
        stream.launch(
            &gpu.mix[kernel],
            Shape::new(1, 32),
            (&mut self.buffer, value),
        )
    }

    /// Launches each of those kernels, and detaches it.
    pub fn mix_each(&mut self, gpu: &Rig, stream: &Stream, kernels: &[usize], value: u32) {
        for &kernel in kernels {
            self.mix(gpu, stream, kernel, value).detach().unwrap();
        }
    }

    pub fn mix_latched(&mut self, gpu: &Rig, stream: &Stream, latch: &'static Latch) -> Op<()> {
        mix(&mut self.expected, 7);
        let arguments = (&mut *self.buffer, 7, latch.address());
        stream.launch(&gpu.mix_latched, one_thread(), arguments)
    }

    /// Queues a download now. The future compares it.
    pub fn check(&self, stream: &Stream) -> impl Future<Output = ()> + use<> {
        let (download, expected) = (stream.download(&self.buffer), self.expected.clone());
        async move { assert_same(&download.await.unwrap(), &expected) }
    }

    /// One run, of those kernels and a download.
    pub async fn request(&mut self, gpu: &Rig, stream: &Stream, kernels: &[usize], value: u32) {
        let check = gpu.gates.at_once(stream, || {
            self.mix_each(gpu, stream, kernels, value);
            self.check(stream)
        });
        check.await;
    }
}
