//! `embed --listen`, through HTTP on the loopback interface.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::reference::{REFERENCE, assert_matches, with_model};
use crate::program::Example;
use crate::search_service::client::{Client, Response, get};
use crate::search_service::process::Process;

fn start(arguments: &[&str]) -> Process {
    Process::start(Example::new("embed"), &with_model(arguments))
}

/// `headers` has whole lines.
fn head(headers: &str, length: usize) -> String {
    format!(
        "POST /v1/embeddings HTTP/1.1\r\nhost: test\r\n{headers}content-length: {length}\r\n\r\n"
    )
}

fn post(body: impl ToString) -> String {
    let body = body.to_string();
    head("content-type: application/json\r\n", body.len()) + &body
}

/// Checks everything in the answer for the sentences with these indices.
#[track_caller]
fn assert_answers(response: Response, indices: &[usize], decode: fn(&Value) -> Vec<f32>) {
    let answer = response.json(200);
    let tokens: usize = indices.iter().map(|&i| REFERENCE.token_counts[i]).sum();
    assert_eq!(answer["object"], "list");
    assert_eq!(answer["model"], "sentence-transformers/all-MiniLM-L6-v2");
    assert_eq!(
        answer["usage"],
        json!({ "prompt_tokens": tokens, "total_tokens": tokens })
    );
    let items = answer["data"].as_array().unwrap().iter().enumerate();
    let rows = items.map(|(index, item)| {
        assert_eq!(
            (&item["object"], &item["index"]),
            (&json!("embedding"), &json!(index))
        );
        decode(&item["embedding"])
    });
    assert_matches(&Vec::from_iter(rows), indices);
}

fn floats(embedding: &Value) -> Vec<f32> {
    serde_json::from_value(embedding.clone()).unwrap()
}

fn base64(embedding: &Value) -> Vec<f32> {
    let bytes = BASE64_STANDARD.decode(embedding.as_str().unwrap()).unwrap();
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&float| f32::from_le_bytes(float))
        .collect()
}

#[track_caller]
fn assert_refused(response: Response, status: u16, reason: &str) {
    let error = &response.json(status)["error"];
    let kind = if status < 500 {
        "invalid_request_error"
    } else {
        "server_error"
    };
    assert_eq!(error["type"], kind);
    assert!(
        error["message"].as_str().unwrap().contains(reason),
        "{error} should say `{reason}`"
    );
}

#[test]
fn answers_match_the_reference_in_both_encodings() {
    let (service, sentences) = (start(&[]), &REFERENCE.sentences);
    let everything = json!({ "input": sentences, "model": "any", "encoding_format": "base64" });
    let mut batch = Client::saying(service.address, &post(everything));

    let singles = [
        json!({ "input": sentences[0] }),
        json!({ "input": sentences[1], "encoding_format": "float", "dimensions": 384 }),
        json!({ "input": [sentences[2]], "encoding_format": null, "user": "me" }),
        json!({ "input": format!("{}\r\n", sentences[3]) }),
    ];
    let clients = singles.map(|body| Client::saying(service.address, &post(body)));
    for (index, mut client) in clients.into_iter().enumerate() {
        assert_answers(client.receive(), &[index], floats);
    }
    assert_answers(batch.receive(), &Vec::from_iter(0..sentences.len()), base64);
}

#[test]
fn bad_requests_get_errors_in_openais_shape() {
    let service = start(&[]);
    let ask = |request: &str| service.connect().ask(request);
    for (body, reason) in [
        (json!(["Hi"]), "not a JSON object"),
        (json!({ "text": "Hi" }), "`input` is missing"),
        (json!({ "input": [] }), "1 to 2048 strings, not 0"),
        (
            json!({ "input": vec![""; 2049] }),
            "1 to 2048 strings, not 2049",
        ),
        (json!({ "input": ["Hi", null] }), "an array of strings"),
        (
            json!({ "input": [101, 102] }),
            "token ids are not supported",
        ),
        (
            json!({ "input": [[101, 102]] }),
            "token ids are not supported",
        ),
        (
            json!({ "input": "Hi", "dimensions": 256 }),
            "`dimensions` must be 384",
        ),
        (
            json!({ "input": "Hi", "encoding_format": "hex" }),
            "float or base64",
        ),
    ] {
        assert_refused(ask(&post(body)), 400, reason);
    }
    assert_refused(ask(&post(r#"{"input": "Hi"#)), 400, "not valid JSON");
    assert_refused(
        get(service.address, "/embeddings"),
        404,
        "POST /v1/embeddings",
    );
    assert_refused(
        get(service.address, "/v1/embeddings"),
        405,
        "POST /v1/embeddings",
    );

    // The first is refused before its body is sent, and the second states no length.
    let (limit, reason) = (4 << 20, "larger than 4194304 bytes");
    assert_refused(ask(&head("", limit + 1)), 413, reason);
    let chunked =
        "POST /v1/embeddings HTTP/1.1\r\nhost: test\r\ntransfer-encoding: chunked\r\n\r\n";
    let chunk = format!("{:x}\r\n{}", limit + 1, " ".repeat(limit + 1));
    assert_refused(ask(&(chunked.to_owned() + &chunk)), 413, reason);

    let body = r#"{"input": "Hi"}"#;
    let largest = body.to_owned() + &" ".repeat(limit - body.len());
    assert_answers(ask(&post(largest)), &[3], floats);
}

#[test]
fn overload_is_refused_and_a_signal_lets_requests_finish() {
    let (service, body) = (start(&["--max-requests", "1"]), r#"{"input": "Hi"}"#);
    let mut busy = service.connect();
    assert_answers(busy.ask(&post(body)), &[3], floats);
    busy.send(&head("expect: 100-continue\r\n", body.len()));
    busy.expect_continue();
    let mut idle = service.connect();
    assert_refused(idle.ask(&post(body)), 503, "overloaded");

    service.signal(libc::SIGTERM);
    idle.expect_end();
    assert_answers(busy.ask(body), &[3], floats);
    assert_eq!(service.wait(), (Some(0), String::new()));
}
