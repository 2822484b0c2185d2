//! `model_request` and `model_many` against cuda-async, whose clients allocate their memory once.

use cuda_core::{memcpy_dtoh_async, memcpy_htod_async};

use super::example::WIDTH;
use super::example::weights::Weights;
use super::launches::{Activations, KERNEL_NAMES, LONGEST};
use super::load::Client;
use super::setup::{CLIENTS, ROUND, ROUNDS, Setup, WARM_UP, is_cuda};
use crate::Result;
use crate::peers::chains::{self, Queue};
use crate::raw::RawMemory;
use crate::report::{Row, Samples};
use crate::rig::Rig;

struct PeerClient {
    queue: &'static Queue,
    weights: &'static Weights<RawMemory>,
    activations: Activations,
    tokens: &'static mut [u32],
    embedding: &'static mut [f32],
}

impl Client for PeerClient {
    async fn embed(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        let (queue, memory) = (self.queue, &self.activations);
        let (ids, embedding) = (&mut self.tokens[..tokens.len()], &mut *self.embedding);
        ids.copy_from_slice(tokens);
        let launches = memory.forward(self.weights, tokens.len());
        // SAFETY: `forward` made the launches, and the copies fit. The pinned memory is never
        // freed, and is left alone until the request has finished.
        let request = queue.complete(|context| unsafe {
            let stream = context.get_cuda_stream();
            memcpy_htod_async(memory.ids.address(), ids.as_ptr(), ids.len(), stream)?;
            for launch in &launches {
                queue.launch(context, launch)?;
            }
            let from = memory.embedding.address();
            Ok(memcpy_dtoh_async(
                embedding.as_mut_ptr(),
                from,
                WIDTH,
                stream,
            )?)
        });
        request.await?;
        Ok(self.embedding.to_vec())
    }
}

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    if !is_cuda(rig) {
        return Ok(Vec::new());
    }
    let setup = Setup::get(rig).await?;
    let (sentences, mut peers) = (&setup.sentences, open(rig, setup)?);
    let mut ours = vec![setup.plain.clone(); CLIENTS];
    sentences.rate(&mut ours, WARM_UP).await?;

    let (mut latencies, mut rates) = (Samples::default(), Samples::default());
    for round in 0..=ROUNDS {
        latencies
            .ours
            .extend(sentences.latencies(&mut ours[0]).await?);
        rates.ours.push(sentences.rate(&mut ours, ROUND).await?);
        let (times, rate);
        (times, rate, peers) = chains::run(async move {
            let times = sentences.latencies(&mut peers[0]).await?;
            Ok((times, sentences.rate(&mut peers, ROUND).await?, peers))
        })?;
        latencies.baseline.extend(times);
        rates.baseline.push(rate);
        if round == 0 {
            latencies.discard();
            rates.discard();
        }
    }
    Ok(vec![
        latencies.medians("model_cuda_async_request", "us"),
        rates.medians("model_cuda_async_many", "k/s"),
    ])
}

fn open(rig: &Rig, setup: &'static Setup) -> Result<Vec<PeerClient>> {
    let names = KERNEL_NAMES.map(String::from).to_vec();
    let queues = chains::open(rig.gpu.id().index(), setup.image.clone(), names, CLIENTS)?;
    let raw = rig.raw.enter();
    Ok(Vec::from_iter(queues.iter().map(|queue| PeerClient {
        queue,
        weights: &setup.raw_model.weights,
        activations: Activations::allocate(&raw),
        tokens: bytemuck::cast_slice_mut(raw.allocate_pinned(LONGEST * size_of::<u32>())),
        embedding: bytemuck::cast_slice_mut(raw.allocate_pinned(WIDTH * size_of::<f32>())),
    })))
}
