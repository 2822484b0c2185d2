//! The requests, answers and errors of OpenAI's embeddings API.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::checkpoint::NAME;
use crate::model::{Error, WIDTH};

/// OpenAI has the same limit, so clients already split their work to fit it.
const MAX_INPUTS: usize = 2048;

pub struct Request {
    pub inputs: Vec<String>,
    pub encoding: Encoding,
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Float,
    Base64,
}

impl Request {
    /// Other fields are ignored. So is `model`, because many clients have a fixed name for it.
    pub fn parse(body: &[u8]) -> Result<Self, Refusal> {
        let mut fields: Map<String, Value> = serde_json::from_slice(body).map_err(|error| {
            // The message for another type would quote the whole body.
            let reason = match error.is_data() {
                true => "the body is not a JSON object".to_owned(),
                false => format!("the body is not valid JSON: {error}"),
            };
            Refusal::new(StatusCode::BAD_REQUEST, reason)
        })?;
        let mut take = |name| fields.remove(name).filter(|value| !value.is_null());

        if take("dimensions").is_some_and(|dimensions| dimensions != WIDTH) {
            let reason = format!("must be {WIDTH}: this model's embeddings cannot be shortened");
            return Err(Refusal::invalid("dimensions", &reason));
        }
        let encoding = match take("encoding_format") {
            None => Encoding::Float,
            Some(name) if name == "float" => Encoding::Float,
            Some(name) if name == "base64" => Encoding::Base64,
            Some(_) => {
                return Err(Refusal::invalid(
                    "encoding_format",
                    "must be float or base64",
                ));
            }
        };
        let inputs = match take("input") {
            None => return Err(Refusal::invalid("input", "is missing")),
            Some(Value::Array(inputs)) => inputs,
            Some(input) => vec![input],
        };
        let inputs = inputs
            .into_iter()
            .map(text)
            .collect::<Result<Vec<_>, _>>()?;
        if !(1..=MAX_INPUTS).contains(&inputs.len()) {
            let reason = format!("must have 1 to {MAX_INPUTS} strings, not {}", inputs.len());
            return Err(Refusal::invalid("input", &reason));
        }
        Ok(Self { inputs, encoding })
    }
}

fn text(input: Value) -> Result<String, Refusal> {
    let reason = match input {
        Value::String(text) => return Ok(text),
        // A client's ids are from OpenAI's vocabulary, and would mean other words to this model.
        Value::Number(_) | Value::Array(_) => {
            "must be a string or an array of strings: token ids are not supported"
        }
        _ => "must be a string or an array of strings",
    };
    Err(Refusal::invalid("input", reason))
}

#[derive(Serialize)]
struct Answer {
    object: &'static str,
    data: Vec<Item>,
    model: &'static str,
    usage: Usage,
}

#[derive(Serialize)]
struct Item {
    object: &'static str,
    index: usize,
    embedding: Embedding,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Embedding {
    Float(Vec<f32>),
    /// Of the floats' little-endian bytes.
    Base64(String),
}

#[derive(Serialize)]
struct Usage {
    prompt_tokens: usize,
    total_tokens: usize,
}

/// The JSON body of an answer.
pub fn answer(
    embeddings: Vec<Vec<f32>>,
    encoding: Encoding,
    tokens: usize,
) -> Result<Vec<u8>, Error> {
    let item = |(index, floats): (usize, Vec<f32>)| Item {
        object: "embedding",
        index,
        embedding: match encoding {
            Encoding::Float => Embedding::Float(floats),
            Encoding::Base64 => {
                Embedding::Base64(BASE64_STANDARD.encode(bytemuck::cast_slice(&floats)))
            }
        },
    };
    let answer = Answer {
        object: "list",
        data: embeddings.into_iter().enumerate().map(item).collect(),
        model: NAME,
        usage: Usage {
            prompt_tokens: tokens,
            total_tokens: tokens,
        },
    };
    Ok(serde_json::to_vec(&answer)?)
}

/// An error as the client sees it.
pub struct Refusal {
    status: StatusCode,
    message: String,
    /// The request's field that is at fault.
    param: Option<&'static str>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            param: None,
        }
    }

    fn invalid(param: &'static str, reason: &str) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            message: format!("`{param}` {reason}"),
            param: Some(param),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let kind = match self.status.is_client_error() {
            true => "invalid_request_error",
            false => "server_error",
        };
        let error =
            json!({ "message": self.message, "type": kind, "param": self.param, "code": null });
        (self.status, Json(json!({ "error": error }))).into_response()
    }
}
