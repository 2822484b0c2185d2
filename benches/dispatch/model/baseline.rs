//! The model on the raw driver. Each client has a stream, pinned memory and device memory.

use std::time::Instant;

use super::example::WIDTH;
use super::example::weights::Weights;
use super::launches::{Activations, KERNEL_NAMES, LONGEST};
use crate::Result;
use crate::launches::micros;
use crate::raw::{Entered, RawEvent, RawGraph, RawKernel, RawMemory, RawStream, UpdatableGraph};

/// The number of tokens in a sentence, unless a case varies it.
pub const TOKENS: usize = 16;

pub struct RawModel {
    kernels: Vec<RawKernel>,
    pub weights: Weights<RawMemory>,
}

impl RawModel {
    pub fn load(
        raw: &Entered<'_>,
        image: &[u8],
        mut tensor: impl FnMut(&str, &[usize]) -> Vec<f32>,
    ) -> Result<Self> {
        let upload = |name: &str, shape: &[usize]| -> Result<_> {
            Ok(raw.upload_new(bytemuck::cast_slice(&tensor(name, shape))))
        };
        Ok(Self {
            kernels: raw.load_kernels(image, &KERNEL_NAMES)?,
            weights: Weights::load(upload)?,
        })
    }
}

/// How a client sends the launches. The graphs take only sentences of `TOKENS` tokens.
#[derive(Clone, Copy)]
pub enum Method {
    Launches,
    ReadyGraph,
    /// Every node gets other buffers for every request.
    UpdatedGraph,
}

/// How a client waits for its result.
#[derive(Clone, Copy)]
pub enum Wait {
    Spin,
    Sleep,
}

impl Method {
    /// The faster way to wait when there are more threads than cores. Alone, it is to spin.
    pub fn wait_among_many(self) -> Wait {
        match self {
            Self::Launches => Wait::Spin,
            Self::ReadyGraph | Self::UpdatedGraph => Wait::Sleep,
        }
    }
}

pub struct RawClient {
    stream: RawStream,
    finished: RawEvent,
    tokens: &'static mut [u32],
    embedding: &'static mut [f32],
    /// The ready graph uses the first, and the updated graph uses them in turn.
    activations: [Activations; 2],
    updates: usize,
    ready: RawGraph,
    updatable: Option<UpdatableGraph>,
}

impl RawClient {
    pub fn new(raw: &Entered<'_>, model: &RawModel, is_cuda: bool) -> Result<Self> {
        let activations = [(); 2].map(|()| Activations::allocate(raw));
        let launches = activations[0].forward(&model.weights, TOKENS);
        let stream = raw.create_stream();
        let ready = raw.capture_on(stream, || {
            for launch in &launches {
                // SAFETY: `forward` made it.
                unsafe { raw.launch_from(stream, &model.kernels, launch) };
            }
        });
        // SAFETY: `forward` made the launches.
        let updatable = is_cuda.then(|| unsafe { raw.build_updatable(&model.kernels, &launches) });
        Ok(Self {
            stream,
            finished: raw.create_blocking_event(),
            tokens: bytemuck::cast_slice_mut(raw.allocate_pinned(LONGEST * size_of::<u32>())),
            embedding: bytemuck::cast_slice_mut(raw.allocate_pinned(WIDTH * size_of::<f32>())),
            activations,
            updates: 0,
            ready,
            updatable: updatable.transpose()?,
        })
    }

    pub fn embed(
        &mut self,
        raw: &Entered<'_>,
        model: &RawModel,
        method: Method,
        wait: Wait,
        tokens: &[u32],
    ) -> &[f32] {
        let memory = match method {
            Method::Launches | Method::ReadyGraph => &self.activations[0],
            Method::UpdatedGraph => {
                self.updates += 1;
                &self.activations[self.updates % 2]
            }
        };
        let (stream, pinned) = (self.stream, &mut self.tokens[..tokens.len()]);
        pinned.copy_from_slice(tokens);
        // SAFETY: `forward` makes the launches, and the pinned memory is left alone until the
        // stream has finished.
        unsafe {
            raw.start_upload(stream, memory.ids, bytemuck::cast_slice(pinned));
            match method {
                Method::Launches => {
                    for launch in &memory.forward(&model.weights, tokens.len()) {
                        raw.launch_from(stream, &model.kernels, launch);
                    }
                }
                Method::ReadyGraph => raw.launch_graph_on(stream, self.ready),
                Method::UpdatedGraph => {
                    let updatable = self.updatable.as_ref().expect("this is for CUDA only");
                    raw.update(
                        updatable,
                        &model.kernels,
                        &memory.forward(&model.weights, TOKENS),
                    );
                    raw.launch_graph_on(stream, updatable.graph);
                }
            }
            raw.start_download(
                stream,
                memory.embedding,
                bytemuck::cast_slice_mut(self.embedding),
            );
        }
        match wait {
            Wait::Spin => raw.synchronize_stream(stream),
            Wait::Sleep => {
                raw.record(self.finished, stream);
                raw.synchronize_event(self.finished);
            }
        }
        self.embedding
    }

    /// The microseconds for which launching the ready graph holds its caller.
    pub fn time_graph_launch(&self, raw: &Entered<'_>) -> f64 {
        let start = Instant::now();
        raw.launch_graph_on(self.stream, self.ready);
        let time = micros(start);
        raw.synchronize_stream(self.stream);
        time
    }
}
