//! Accepts HTTP connections, reads request bodies, and drains the connections at the end.
//!
//! This stands in for `axum::serve`, which would wait for a silent client for ever.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use axum::serve::Listener;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::time::timeout;

/// With a short one, a burst of new clients would have to wait a second and try again.
const ACCEPT_BACKLOG: u32 = 4096;
const LINGER: Duration = Duration::from_secs(2);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(ACCEPT_BACKLOG)
}

/// Takes connections until `stop` resolves, and returns those that are still open. A client
/// has `patience` to send the head of each request.
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    patience: Duration,
    stop: impl Future<Output = ()>,
) -> Connections {
    let draining = watch::Sender::new(());
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            // axum's form waits and tries again after an error, such as having no file descriptor.
            (socket, _) = Listener::accept(&mut listener) => {
                tokio::spawn(converse(socket, router.clone(), patience, draining.subscribe()));
            }
            () = &mut stop => return Connections { draining },
        }
    }
}

/// Reads at most `limit` bytes. The request holds a permit by now, so a stalled client must not take
/// for ever. An error is the status and the reason to answer with.
pub async fn read_body(
    body: Body,
    limit: usize,
    patience: Duration,
) -> Result<Bytes, (StatusCode, String)> {
    let too_large = || {
        let reason = format!("the body is larger than {limit} bytes");
        (StatusCode::PAYLOAD_TOO_LARGE, reason)
    };
    // A client that states the length need not send the body to be refused.
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match timeout(patience, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err((
            StatusCode::BAD_REQUEST,
            format!("the body is cut off or malformed: {error}"),
        )),
        Err(_) => Err((
            StatusCode::REQUEST_TIMEOUT,
            format!("the body did not arrive within {patience:?}"),
        )),
    }
}

pub struct Connections {
    /// Each connection has a receiver.
    draining: watch::Sender<()>,
}

impl Connections {
    /// Closes the idle ones, and each of the others once its request is answered.
    pub async fn drain(self, grace: Duration) -> Result<(), String> {
        self.draining.send_replace(());
        timeout(grace, self.draining.closed()).await.map_err(|_| {
            let open = self.draining.receiver_count();
            format!("gave up draining after {grace:?}; connections still open: {open}")
        })
    }
}

/// A connection's errors are the client's own business, so they are dropped.
async fn converse(
    mut socket: TcpStream,
    router: Router,
    patience: Duration,
    mut draining: watch::Receiver<()>,
) {
    let _ = socket.set_nodelay(true);
    {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .serve_connection(TokioIo::new(&mut socket), TowerToHyperService::new(router));
        let mut connection = pin!(connection);
        tokio::select! {
            // A request that has already arrived is taken.
            biased;
            _ = &mut connection => {}
            _ = draining.changed() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    }
    drop(draining);
    // Closing with a refused body unread would reset the connection, and could lose the refusal.
    let _ = socket.shutdown().await;
    let _ = timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
}
