//! `embed FILE --output OUT.npy`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use ndarray::Array2;

use super::reference::{REFERENCE, assert_matches, with_model};
use crate::program::{Example, best_device, devices};

const FILES: [&str; 3] = ["in.txt", "--output", "out.npy"];

fn rows(example: &Example) -> Vec<Vec<f32>> {
    let matrix: Array2<f32> = ndarray_npy::read_npy(example.path("out.npy")).unwrap();
    assert_eq!(matrix.ncols(), 384);
    matrix.outer_iter().map(|row| row.to_vec()).collect()
}

fn with_old_output() -> Example {
    let example = Example::new("embed");
    fs::write(example.path("out.npy"), "old").unwrap();
    example
}

#[track_caller]
fn assert_output_untouched(example: &Example) {
    assert_eq!(fs::read(example.path("out.npy")).unwrap(), b"old");
    for entry in fs::read_dir(example.path("")).unwrap() {
        let name = entry.unwrap().file_name();
        assert!(!name.to_str().unwrap().starts_with(".tmp"), "{name:?}");
    }
}

fn reading_a_pipe(example: &Example, text: &[u8]) -> Child {
    let mut command = example.command(&with_model(&["/dev/stdin", "--output", "out.npy"]));
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(text).unwrap();
    child
}

#[track_caller]
fn assert_fails(child: Child, reason: &str) {
    let output = child.wait_with_output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{error}");
    assert!(error.contains(reason), "{error}");
}

#[test]
fn rows_match_the_reference_in_order_whatever_ends_the_lines() {
    // Short sentences come after the longest one, so they finish before it.
    let indices = Vec::from_iter((0..REFERENCE.sentences.len()).chain([3, 1, 1, 0, 2, 3, 0]));
    let mut text = String::from("\u{feff}");
    for (&index, end) in indices.iter().zip(["\r\n", "\n", "\r"].iter().cycle()) {
        // A CR before an empty line's LF would be one line end.
        let is_ambiguous = text.ends_with('\r') && REFERENCE.sentences[index].is_empty();
        text += if is_ambiguous { "\n" } else { "" };
        text += &REFERENCE.sentences[index];
        text += end;
    }
    let example = with_old_output();
    fs::write(example.path("in.txt"), text.trim_end()).unwrap();
    let lines = example.succeeds(&with_model(&FILES));
    assert_eq!(lines[0], format!("Device: {}", best_device()));
    assert_matches(&rows(&example), &indices);
}

#[test]
fn an_empty_file_gives_no_rows_on_the_named_device() {
    let (example, device) = (Example::new("embed"), &devices(2)[1]);
    fs::write(example.path("in.txt"), "").unwrap();
    let lines = example.succeeds(&with_model(&[&FILES[..], &["--device", device]].concat()));
    assert!(
        lines[0].starts_with(&format!("Device: {device} ")),
        "{lines:?}"
    );
    assert_matches(&rows(&example), &[]);
}

#[test]
fn a_pipe_is_read_once_and_a_last_empty_line_counts() {
    let example = Example::new("embed");
    let output = reading_a_pipe(&example, b"Hi\n\n")
        .wait_with_output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_matches(&rows(&example), &[3, 1]);
}

#[test]
fn bad_text_is_refused_by_its_line() {
    let example = with_old_output();
    example.fails(&FILES, "in.txt: No such file");
    let endless = vec![b'a'; (16 << 20) + 1];
    let cases: [(&[u8], _); 5] = [
        (b"tea\r\ncaf\xe9\r\n", "in.txt: line 2 is not UTF-8"),
        (b"\xff\xfeH\0i\0\n\0", "in.txt: line 1 is not UTF-8"),
        (b"H\0i\0\n\0", "in.txt: line 1 is not UTF-8"),
        (b"\0H\0i\0\n", "in.txt: line 1 is not UTF-8"),
        (&endless, "in.txt: line 1 is over 16777216 bytes"),
    ];
    for (text, reason) in cases {
        fs::write(example.path("in.txt"), text).unwrap();
        example.fails(&FILES, reason);
    }
    assert_output_untouched(&example);
}

#[test]
fn bad_paths_and_flags_are_refused() {
    let example = with_old_output();
    example.fails(&[".", "--output", "out.npy"], ".: Is a directory");
    example.fails(
        &["out.npy", "--output", "./out.npy"],
        "would replace the input",
    );
    example.fails(
        &["/dev/null", "--output", "absent/out.npy"],
        "absent/out.npy: No such file",
    );
    example.refuses_usage(&[], "--listen");
    example.refuses_usage(&["in.txt"], "--output");
    example.refuses_usage(
        &["in.txt", "--listen", "127.0.0.1:0"],
        "cannot be used with",
    );
    assert_output_untouched(&example);
}

#[test]
fn a_failure_after_some_rows_keeps_the_old_output() {
    let example = with_old_output();
    assert_fails(
        reading_a_pipe(&example, b"Hi\nHi\n\xff\n"),
        "line 3 is not UTF-8",
    );
    assert_output_untouched(&example);
}

#[test]
fn ctrl_c_keeps_the_old_output() {
    let example = with_old_output();
    let mut child = reading_a_pipe(&example, b"Hi\n");
    let _open_input = child.stdin.take();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    // The temporary file exists by now.
    assert!(lines.any(|line| line.unwrap().starts_with("Model: ")));
    // SAFETY: the id is still the child's, since it has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    assert_fails(child, "interrupted: out.npy was not written");
    assert_output_untouched(&example);
}
