//! An HTTP client that can also stall, and hang up.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub content_type: String,
    pub body: String,
}

/// A request for `/search`. `headers` has whole lines.
pub fn post(headers: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "POST /search HTTP/1.1\r\nhost: test\r\n{headers}content-length: {length}\r\n\r\n{body}"
    )
}

pub fn search(vector: &[f32], k: usize) -> String {
    let body = json!({ "vector": vector, "k": k }).to_string();
    post("content-type: application/json\r\n", &body)
}

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        Self(BufReader::new(socket))
    }

    /// Connects, and sends `text`.
    pub fn saying(address: SocketAddr, text: &str) -> Self {
        let mut client = Self::connect(address);
        client.send(text);
        client
    }

    pub fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    pub fn ask(&mut self, request: &str) -> Response {
        self.send(request);
        self.receive()
    }

    pub fn receive(&mut self) -> Response {
        let lines = self.0.by_ref().lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        assert!(!head.is_empty(), "the service closed the connection");
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").unwrap().parse().unwrap()];
        self.0.read_exact(&mut body).unwrap();
        Response {
            status: head[0].split(' ').nth(1).unwrap().parse().unwrap(),
            content_type: header("content-type: ").unwrap().to_owned(),
            body: String::from_utf8(body).unwrap(),
        }
    }

    /// Waits until the service asks for the body of a request that has `expect: 100-continue`.
    #[track_caller]
    pub fn expect_continue(&mut self) {
        let lines = self.0.by_ref().lines().take(2).map(Result::unwrap);
        assert_eq!(Vec::from_iter(lines), ["HTTP/1.1 100 Continue", ""]);
    }

    /// Waits for the service to close the connection, with nothing more said.
    #[track_caller]
    pub fn expect_end(&mut self) {
        match self.0.read(&mut [0]).map_err(|error| error.kind()) {
            Ok(0) | Err(ErrorKind::ConnectionReset) => {}
            other => panic!("the connection goes on: {other:?}"),
        }
    }

    /// Hangs up, and waits until the service has noticed.
    pub fn hang_up(mut self) {
        self.0
            .get_ref()
            .shutdown(std::net::Shutdown::Write)
            .unwrap();
        self.expect_end();
    }
}

impl Response {
    /// The ids and the scores.
    #[track_caller]
    pub fn hits(&self) -> (Vec<usize>, Vec<f32>) {
        let mut answer = self.json(200);
        let (ids, scores) = (answer["ids"].take(), answer["scores"].take());
        (
            serde_json::from_value(ids).unwrap(),
            serde_json::from_value(scores).unwrap(),
        )
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, cause: &str) {
        let answer = self.json(status);
        let error = answer["error"].as_str().unwrap();
        assert!(error.contains(cause), "`{error}` should say `{cause}`");
    }

    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        let found = (self.status, self.content_type.as_str());
        assert_eq!(found, (status, "application/json"), "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

pub fn get(address: SocketAddr, path: &str) -> Response {
    Client::connect(address).ask(&format!("GET {path} HTTP/1.1\r\nhost: test\r\n\r\n"))
}

/// The sum of the series that start with `prefix`.
#[track_caller]
pub fn metric(address: SocketAddr, prefix: &str) -> u64 {
    let page = get(address, "/metrics").body;
    let lines = page.lines().filter(|line| line.starts_with(prefix));
    let values = lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    values.reduce(|a, b| a + b).expect(prefix)
}

#[track_caller]
pub fn await_metric(address: SocketAddr, prefix: &str, value: u64) {
    let start = Instant::now();
    while metric(address, prefix) != value {
        assert!(start.elapsed() < PATIENCE, "{prefix} never came to {value}");
        thread::sleep(Duration::from_millis(5));
    }
}
