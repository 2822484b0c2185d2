//! Loading the model, and its forward pass.

use async_hip::{Buffer, Device, DeviceSlice, Enqueue, Stream};
use bytemuck::Zeroable;

use super::kernels::Kernels;
use super::shapes::{self, Float4, HEADS, INNER_ROW, MAX_TOKENS, ROW, VOCABULARY, WIDTH};
use super::weights::{Affine, Weights};

pub type Error = Box<dyn std::error::Error + Send + Sync>;
type Rows = DeviceSlice<Float4>;

/// The model on one device. Any number of requests may use it at once.
pub struct Model {
    device: Device,
    kernels: Kernels,
    weights: Weights<Buffer<Float4>>,
}

impl Model {
    /// Compiles the kernels and uploads the weights. `tensor` gets each tensor's name and expected
    /// shape, and returns its values in row-major order.
    pub async fn load(
        device: &Device,
        mut tensor: impl FnMut(&str, &[usize]) -> Result<Vec<f32>, Error>,
    ) -> Result<Self, Error> {
        let stream = device.stream();
        let weights = Weights::load(|name, shape| -> Result<_, Error> {
            let (values, len) = (tensor(name, shape)?, shape.iter().product::<usize>());
            if values.len() != len {
                return Err(format!("`{name}` has {} values, not {len}", values.len()).into());
            }
            let mut aligned = vec![Float4::zeroed(); len / 4];
            bytemuck::cast_slice_mut(&mut aligned).copy_from_slice(&values);
            Ok(stream.enqueue_upload(aligned)?)
        })?;
        let kernels = Kernels::compile(device).await?;
        stream.synchronize().await?;
        Ok(Self {
            device: device.clone(),
            kernels,
            weights,
        })
    }

    /// The embedding of one sentence, given as token ids with `[CLS]` and `[SEP]` and no padding.
    pub async fn embed(&self, stream: &Stream, tokens: Vec<u32>) -> Result<Vec<f32>, Error> {
        if !(1..=MAX_TOKENS).contains(&tokens.len()) {
            let count = tokens.len();
            return Err(format!("the model takes 1 to {MAX_TOKENS} tokens, not {count}").into());
        }
        if let Some(id) = tokens.iter().find(|&&id| id as usize >= VOCABULARY) {
            return Err(
                format!("the model has {VOCABULARY} token ids, so there is no {id}").into(),
            );
        }
        let tokens = stream.enqueue_upload(tokens)?;
        let mut embedding = self.device.scratch(WIDTH)?;
        self.forward(&mut stream.clone(), &tokens, &mut embedding)?;
        Ok(stream.download(&embedding).await?)
    }

    /// Queues the 76 launches that turn token ids into an embedding.
    pub fn forward(
        &self,
        queue: &mut impl Enqueue,
        ids: &DeviceSlice<u32>,
        embedding: &mut DeviceSlice<f32>,
    ) -> async_hip::Result<()> {
        let Self {
            device,
            kernels,
            weights,
        } = self;
        let tokens = ids.len();
        let rows = || device.scratch::<Float4>(tokens * ROW);
        let (mut hidden, mut attended, mut projected) = (rows()?, rows()?, rows()?);
        let (mut queries, mut keys, mut values, mut context) = (rows()?, rows()?, rows()?, rows()?);
        let mut scores = device.scratch::<f32>(HEADS * tokens * tokens)?;
        let mut inner = device.scratch::<Float4>(tokens * INNER_ROW)?;
        let mut mean = device.scratch::<Float4>(ROW)?;

        queue.enqueue_launch(
            &kernels.look_up,
            shapes::look_up(tokens),
            (
                ids,
                &weights.words,
                &weights.positions,
                &weights.token_types,
                &mut projected,
            ),
        )?;
        self.layer_norm(
            queue,
            &weights.embedding_norm,
            &projected,
            None,
            &mut hidden,
        )?;

        for layer in &weights.layers {
            self.linear(queue, &layer.query, &hidden, &mut queries)?;
            self.linear(queue, &layer.key, &hidden, &mut keys)?;
            self.linear(queue, &layer.value, &hidden, &mut values)?;
            let shape = shapes::attention_scores(tokens);
            queue.enqueue_launch(
                &kernels.attention_scores,
                shape,
                (&queries, &keys, &mut scores),
            )?;
            let shape = shapes::softmax(tokens);
            queue.enqueue_launch(&kernels.softmax, shape, (&mut scores, tokens as u32))?;
            let shape = shapes::attention_context(tokens);
            queue.enqueue_launch(
                &kernels.attention_context,
                shape,
                (&scores, &values, &mut context),
            )?;
            self.linear(queue, &layer.attention_output, &context, &mut projected)?;
            self.layer_norm(
                queue,
                &layer.attention_norm,
                &projected,
                Some(&hidden),
                &mut attended,
            )?;

            self.linear(queue, &layer.intermediate, &attended, &mut inner)?;
            queue.enqueue_launch(&kernels.gelu, shapes::gelu(tokens), (&mut inner,))?;
            self.linear(queue, &layer.output, &inner, &mut projected)?;
            self.layer_norm(
                queue,
                &layer.output_norm,
                &projected,
                Some(&attended),
                &mut hidden,
            )?;
        }

        queue.enqueue_launch(
            &kernels.mean_pool,
            shapes::mean_pool(),
            (&hidden, &mut mean),
        )?;
        queue.enqueue_launch(&kernels.normalize, shapes::normalize(), (&mean, embedding))
    }

    fn linear(
        &self,
        queue: &mut impl Enqueue,
        Affine { weight, bias }: &Affine<Buffer<Float4>>,
        input: &Rows,
        output: &mut Rows,
    ) -> async_hip::Result<()> {
        let (tokens, columns) = (output.len() / bias.len(), 4 * bias.len());
        let kernel = if weight.len() == columns * ROW {
            &self.kernels.linear_narrow
        } else {
            &self.kernels.linear_wide
        };
        let shape = shapes::linear(tokens, columns);
        queue.enqueue_launch(kernel, shape, (input, weight, bias, output))
    }

    fn layer_norm(
        &self,
        queue: &mut impl Enqueue,
        Affine { weight, bias }: &Affine<Buffer<Float4>>,
        input: &Rows,
        residual: Option<&Rows>,
        output: &mut Rows,
    ) -> async_hip::Result<()> {
        let (kernel, shape) = (
            &self.kernels.layer_norm,
            shapes::layer_norm(input.len() / ROW),
        );
        queue.enqueue_launch(kernel, shape, (input, residual, weight, bias, output))
    }
}
