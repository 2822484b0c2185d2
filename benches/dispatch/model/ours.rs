//! The example's model, run as plain launches and as a recording.

use std::sync::Arc;
use std::time::Instant;

use async_hip::{Buffer, Device, Graph, Stream};

use super::baseline::TOKENS;
use super::example::{Model, WIDTH};
use super::load::Client;
use crate::Result;
use crate::launches::micros;

/// Each request has a new stream and new buffers, as in the example's service.
#[derive(Clone)]
pub struct Plain {
    pub gpu: Device,
    pub model: Arc<Model>,
}

impl Client for Plain {
    async fn embed(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        self.model.embed(&self.gpu.stream(), tokens.to_vec()).await
    }
}

/// A graph for sentences of `TOKENS` tokens.
pub struct Recorded {
    stream: Stream,
    graph: Graph,
    tokens: Buffer<u32>,
    embedding: Buffer<f32>,
}

impl Recorded {
    pub async fn new(Plain { gpu, model }: &Plain) -> Result<Self> {
        let stream = gpu.stream();
        let (tokens, mut embedding) = (stream.zeros(TOKENS).await?, stream.zeros(WIDTH).await?);
        let mut recording = gpu.record().ordered();
        model.forward(&mut recording, &tokens, &mut embedding)?;
        Ok(Self {
            graph: recording.build().await?,
            stream,
            tokens,
            embedding,
        })
    }

    /// The microseconds for which a replay holds its caller.
    pub async fn time_replay(&self) -> Result<f64> {
        let start = Instant::now();
        let replay = self.stream.replay(&self.graph);
        let time = micros(start);
        replay.await?;
        Ok(time)
    }
}

impl Client for Recorded {
    async fn embed(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        (self.stream.upload_into(&mut self.tokens, tokens.to_vec())).detach()?;
        self.stream.replay(&self.graph).detach()?;
        Ok(self.stream.download(&self.embedding).await?)
    }
}
