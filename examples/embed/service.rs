//! The service: `POST /v1/embeddings`, with bounds on the work that it takes on.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_hip::Device;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures::{TryStreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;

use crate::checkpoint::Checkpoint;
use crate::embedder::Embedder;
use crate::openai::{self, Refusal, Request};
use crate::tokenizer::Tokenizer;
use crate::{Result, server, signal};

const MAX_BODY_BYTES: usize = 4 << 20;
/// How long a client may take to send a request's head, and then its body.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long requests may take to finish after SIGTERM or Ctrl-C.
const GRACE: Duration = Duration::from_secs(25);

/// Up to these sizes, a request is parsed and answered without a change of thread.
const SMALL_BODY_BYTES: usize = 1024;
const SMALL_ANSWER_ROWS: usize = 4;

struct Service {
    tokenizer: Tokenizer,
    embedder: Arc<Embedder>,
    /// One for each request, from before its body is read until its answer is sent.
    permits: Arc<Semaphore>,
}

/// Serves until a signal comes or the device fails.
pub async fn run(
    device: &Device,
    model: Checkpoint,
    address: SocketAddr,
    max_requests: u16,
) -> Result<()> {
    let listener =
        server::listen(address).map_err(|error| format!("cannot listen on {address}: {error}"))?;
    let (tokenizer, model) = model.load(device).await?;
    let service = Service {
        tokenizer,
        embedder: Embedder::new(device, model),
        permits: Arc::new(Semaphore::new(max_requests.into())),
    };
    let hint = "the only endpoint is POST /v1/embeddings";
    let router = Router::new()
        .route("/v1/embeddings", post(embeddings))
        .method_not_allowed_fallback(async move || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, hint)
        })
        .fallback(async move || Refusal::new(StatusCode::NOT_FOUND, hint))
        .with_state(Arc::new(service));

    let (signal, mut fault) = (signal::stop_signal()?, None);
    let stop = async {
        tokio::select! {
            () = signal => {}
            error = device.failed() => fault = Some(error),
        }
    };
    println!("Listening on http://{}", listener.local_addr()?);
    let connections = server::serve(listener, router, CLIENT_TIMEOUT, stop).await;

    let start = Instant::now();
    let drained = connections.drain(GRACE).await;
    if let Some(error) = fault {
        return Err(error.into());
    }
    drained?;
    Ok(device
        .shutdown(GRACE.saturating_sub(start.elapsed()))
        .await?)
}

/// When the client hangs up, hyper drops this future.
async fn embeddings(State(service): State<Arc<Service>>, body: Body) -> Result<Response, Refusal> {
    // Before anything else, so that a refusal costs next to nothing.
    let permit = service.permits.clone().try_acquire_owned().map_err(|_| {
        let reason = "overloaded: too many requests are under way";
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    })?;
    let body = server::read_body(body, MAX_BODY_BYTES, CLIENT_TIMEOUT).await;
    let body = body.map_err(|(status, reason)| Refusal::new(status, reason))?;

    // A blocking task outlives a client that hangs up, so each takes the permit along.
    let embedder = service.embedder.clone();
    let (sentences, encoding, permit) = compute(body.len() <= SMALL_BODY_BYTES, move || {
        let request = Request::parse(&body)?;
        let sentences = request
            .inputs
            .iter()
            .map(|text| service.tokenizer.encode(text));
        Ok((
            sentences.collect::<Result<Vec<_>>>()?,
            request.encoding,
            permit,
        ))
    })
    .await?;

    let tokens = sentences.iter().map(Vec::len).sum();
    let rows = embedder.embed_all(stream::iter(sentences.into_iter().map(Ok)));
    let rows: Vec<_> = rows.try_collect().await?;

    let answer = compute(rows.len() <= SMALL_ANSWER_ROWS, move || {
        let json = openai::answer(rows, encoding, tokens)?;
        Ok(Bytes::from_owner(Unsent {
            json,
            _permit: permit,
        }))
    });
    Ok(([(CONTENT_TYPE, "application/json")], answer.await?).into_response())
}

/// Runs `work` in place if it is short, and otherwise where it does not block the executor.
async fn compute<T: Send + 'static>(
    is_short: bool,
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    if is_short {
        return work();
    }
    spawn_blocking(work)
        .await
        .map_err(|panic| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, panic.to_string()))?
}

/// An answer can be 10 MB, so it counts as under way until the client has taken it.
struct Unsent {
    json: Vec<u8>,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}
