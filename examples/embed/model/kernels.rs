//! Binds the kernels, with the checks that make every launch of them safe.

use async_hip::{Device, In, Kernel, Optional, Out, Result, Shape, Source, WriteOnly};

use super::shapes::{self, Float4, HEADS, INNER_ROW, MAX_TOKENS, ROW, WIDTH};

type Input = In<[Float4]>;
type Output = WriteOnly<[Float4]>;
type LookUp = Kernel<(In<[u32]>, Input, Input, Input, Output)>;
type Linear = Kernel<(Input, Input, Input, Output)>;

pub struct Kernels {
    pub look_up: LookUp,
    pub layer_norm: Kernel<(Input, Optional<Input>, Input, Input, Output)>,
    pub linear_narrow: Linear,
    pub linear_wide: Linear,
    pub attention_scores: Kernel<(Input, Input, WriteOnly<[f32]>)>,
    pub softmax: Kernel<(Out<[f32]>, u32)>,
    pub attention_context: Kernel<(In<[f32]>, Input, Output)>,
    pub gelu: Kernel<(Out<[Float4]>,)>,
    pub mean_pool: Kernel<(Input, Output)>,
    pub normalize: Kernel<(Input, WriteOnly<[f32]>)>,
}

pub fn source() -> Source {
    Source::new(include_str!("kernels.hip"))
        .named("kernels.hip")
        .header("linear.h", include_str!("linear.h"))
}

impl Kernels {
    pub async fn compile(device: &Device) -> Result<Self> {
        let module = device.compile(source()).await?;
        // SAFETY: `add_checks` refuses all but the shapes and lengths that each kernel was written
        // for. With those, it stays within its slices whatever they hold, and writes every element
        // of a `WriteOnly` slice without reading any.
        let mut kernels = unsafe {
            Self {
                look_up: module.kernel("look_up")?,
                layer_norm: module.kernel("layer_norm")?,
                linear_narrow: module.kernel("linear_narrow")?,
                linear_wide: module.kernel("linear_wide")?,
                attention_scores: module.kernel("attention_scores")?,
                softmax: module.kernel("softmax")?,
                attention_context: module.kernel("attention_context")?,
                gelu: module.kernel("gelu")?,
                mean_pool: module.kernel("mean_pool")?,
                normalize: module.kernel("normalize")?,
            }
        };
        kernels.add_checks();
        Ok(kernels)
    }

    fn add_checks(&mut self) {
        self.look_up
            .add_check(|shape, (ids, words, positions, types, output)| {
                let tokens = tokens_in(output.len(), ROW)?;
                check_shape(shape, shapes::look_up(tokens))?;
                check_lens(
                    [ids.len(), words.len(), positions.len(), types.len()],
                    [tokens, shapes::VOCABULARY * ROW, MAX_TOKENS * ROW, 2 * ROW],
                )
            });
        self.layer_norm
            .add_check(|shape, (input, residual, weight, bias, output)| {
                check_shape(shape, shapes::layer_norm(tokens_in(input.len(), ROW)?))?;
                let residual_len = residual.map_or(input.len(), |residual| residual.len());
                check_lens(
                    [residual_len, weight.len(), bias.len(), output.len()],
                    [input.len(), ROW, ROW, input.len()],
                )
            });
        check_linear(&mut self.linear_narrow, ROW);
        check_linear(&mut self.linear_wide, INNER_ROW);
        self.attention_scores
            .add_check(|shape, (queries, keys, scores)| {
                let tokens = tokens_in(queries.len(), ROW)?;
                check_shape(shape, shapes::attention_scores(tokens))?;
                check_lens(
                    [keys.len(), scores.len()],
                    [queries.len(), HEADS * tokens * tokens],
                )
            });
        self.softmax.add_check(|shape, (scores, tokens)| {
            let tokens = tokens_in(*tokens as usize, 1)?;
            check_shape(shape, shapes::softmax(tokens))?;
            check_lens([scores.len()], [HEADS * tokens * tokens])
        });
        self.attention_context
            .add_check(|shape, (scores, values, output)| {
                let tokens = tokens_in(values.len(), ROW)?;
                check_shape(shape, shapes::attention_context(tokens))?;
                check_lens(
                    [scores.len(), output.len()],
                    [HEADS * tokens * tokens, values.len()],
                )
            });
        self.gelu.add_check(|shape, (data,)| {
            check_shape(shape, shapes::gelu(tokens_in(data.len(), INNER_ROW)?))
        });
        self.mean_pool.add_check(|shape, (input, output)| {
            tokens_in(input.len(), ROW)?;
            check_shape(shape, shapes::mean_pool())?;
            check_lens([output.len()], [ROW])
        });
        self.normalize.add_check(|shape, (input, output)| {
            check_shape(shape, shapes::normalize())?;
            check_lens([input.len(), output.len()], [ROW, WIDTH])
        });
    }
}

fn check_linear(kernel: &mut Linear, input_row: usize) {
    kernel.add_check(move |shape, (input, weight, bias, output)| {
        let (tokens, output_row) = (tokens_in(input.len(), input_row)?, bias.len());
        if output_row != ROW && output_row != INNER_ROW {
            return Err(format!("no layer has {} outputs", 4 * output_row));
        }
        check_shape(shape, shapes::linear(tokens, 4 * output_row))?;
        check_lens(
            [weight.len(), output.len()],
            [4 * output_row * input_row, tokens * output_row],
        )
    });
}

/// The number of rows in a slice. Its limit keeps the kernels' 32-bit indices from overflowing.
fn tokens_in(len: usize, row: usize) -> Result<usize, String> {
    let tokens = len / row;
    if tokens * row != len || !(1..=MAX_TOKENS).contains(&tokens) {
        return Err(format!(
            "{len} elements are not 1 to {MAX_TOKENS} rows of {row}"
        ));
    }
    Ok(tokens)
}

fn check_shape(shape: &Shape, wanted: Shape) -> Result<(), String> {
    if *shape != wanted {
        return Err(format!("the launch shape is {shape:?}, not {wanted:?}"));
    }
    Ok(())
}

fn check_lens<const N: usize>(lens: [usize; N], wanted: [usize; N]) -> Result<(), String> {
    if lens != wanted {
        return Err(format!(
            "the slices have the lengths {lens:?}, not {wanted:?}"
        ));
    }
    Ok(())
}
