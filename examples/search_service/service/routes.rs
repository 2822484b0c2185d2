//! The HTTP handlers.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};

use super::batcher::{Answer, STOPPED};
use super::refusal::Refusal;
use super::{Service, metrics, server};

type Shared = State<Arc<Service>>;

pub fn router(service: Service) -> Router {
    Router::new()
        .route("/search", post(search))
        .route("/healthz", get(health))
        .route("/metrics", get(report))
        .method_not_allowed_fallback(wrong_method)
        .fallback(wrong_path)
        .with_state(Arc::new(service))
}

/// When the client hangs up, hyper drops this future.
async fn search(State(service): Shared, request: Request) -> Result<Json<Answer>, Refusal> {
    let outcome = answer(&service, request).await;
    let counters = &service.counters;
    let counter = match outcome.as_ref().map_err(|refusal| refusal.status) {
        Ok(_) => &counters.answered,
        Err(StatusCode::SERVICE_UNAVAILABLE) => &counters.overloaded,
        Err(status) if status.is_client_error() => &counters.invalid,
        Err(_) => &counters.failed,
    };
    counter.add(1);
    outcome.map(Json)
}

async fn answer(service: &Service, request: Request) -> Result<Answer, Refusal> {
    // Before anything else, so that a refusal costs next to nothing.
    let permit = service.permits.clone().try_acquire_owned().map_err(|_| {
        let limit = service.limits.max_requests;
        let reason = format!("overloaded: {limit} searches are under way");
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    })?;
    check_content_type(request.headers())?;
    let (limit, patience) = (
        service.rules.max_body_bytes(),
        service.limits.client_timeout,
    );
    let body = server::read_body(request.into_body(), limit, patience).await;
    let body = body.map_err(|(status, reason)| Refusal::new(status, reason))?;
    let query = service.rules.parse(&body)?;
    let answer = service.batcher.search(query, permit).await;
    answer.map_err(|reason| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, reason))
}

fn check_content_type(headers: &HeaderMap) -> Result<(), Refusal> {
    // `curl -d` claims the second, whatever it sends.
    const ACCEPTED: [&str; 2] = ["application/json", "application/x-www-form-urlencoded"];
    let Some(value) = headers.get(CONTENT_TYPE) else {
        return Ok(());
    };
    let value = String::from_utf8_lossy(value.as_bytes());
    let name = value.split(';').next().unwrap_or_default().trim();
    if ACCEPTED
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known))
    {
        return Ok(());
    }
    let reason = format!("the content type is `{name}`, not application/json");
    Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason))
}

async fn health(State(service): Shared) -> Result<&'static str, Refusal> {
    if service.batcher.has_stopped() {
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, STOPPED));
    }
    match service.health.check(&service.devices).await {
        Ok(()) => Ok("ok\n"),
        Err(reason) => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason)),
    }
}

async fn report(State(service): Shared) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, metrics::MEDIA_TYPE)],
        metrics::render(&service),
    )
}

async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    let reason = format!("{} does not take {method}", uri.path());
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, reason)
}

async fn wrong_path() -> Refusal {
    let reason = "no such path: there are /search, /healthz and /metrics";
    Refusal::new(StatusCode::NOT_FOUND, reason)
}
