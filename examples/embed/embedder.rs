//! Runs many sentences on the device at once, each on a stream of its own.

use std::sync::Arc;

use async_hip::{Admission, Backend, Device};
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};

use crate::Result;
use crate::model::Model;

pub struct Embedder {
    device: Device,
    model: Model,
    /// Bounds the device's memory and queue, however many callers there are.
    admission: Admission,
    in_flight: usize,
}

impl Embedder {
    pub fn new(device: &Device, model: Model) -> Arc<Self> {
        // One sentence can keep a CPU busy, so a longer queue would only delay new requests.
        let in_flight = if device.id().backend() == Backend::Cpu {
            4
        } else {
            64
        };
        Arc::new(Self {
            device: device.clone(),
            model,
            admission: device.admission(in_flight, usize::MAX),
            in_flight,
        })
    }

    /// Gives the embeddings in the order of the sentences. If the result is dropped, sentences that
    /// have not reached the device are skipped.
    pub fn embed_all(
        self: Arc<Self>,
        sentences: impl Stream<Item = Result<Vec<u32>>> + Send + 'static,
    ) -> BoxStream<'static, Result<Vec<f32>>> {
        let in_flight = self.in_flight;
        let tasks = sentences.map(move |tokens| {
            let this = self.clone();
            // Unlike a `JoinHandle`, this handle cancels its task when it is dropped.
            let (task, handle) = async move { this.embed(tokens?).await }.remote_handle();
            tokio::spawn(task);
            handle
        });
        tasks.buffered(in_flight).boxed()
    }

    async fn embed(&self, tokens: Vec<u32>) -> Result<Vec<f32>> {
        // The stream holds the permit until the device has finished, even if this is cancelled.
        let permit = self.admission.acquire(1, 0).await?;
        let stream = self.device.stream().with_permit(permit);
        let embedding = self.model.embed(&stream, tokens).await?;
        if !embedding.iter().all(|value| value.is_finite()) {
            return Err(
                "an embedding is not finite, so model.safetensors is probably damaged".into(),
            );
        }
        Ok(embedding)
    }
}
