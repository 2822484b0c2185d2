//! The model's folder, and the values that make_reference.py has stored.

use std::env;
use std::sync::LazyLock;

use ndarray::Array2;
use ndarray_npy::ReadNpyExt;
use serde::Deserialize;

use crate::program::Example;

const TOLERANCE: f32 = 1e-5;

/// One run downloads the model for all tests. It also shows that the checksum accepts the published
/// weights.
pub static MODEL: LazyLock<String> = LazyLock::new(|| {
    if let Some(folder) = env::var_os("ASYNC_HIP_EMBED_MODEL") {
        // The example runs in another working directory.
        let folder = std::path::absolute(folder).unwrap();
        return folder.to_str().unwrap().to_owned();
    }
    let example = Example::new("embed");
    let mut command = example.command(&["/dev/null", "--output", "out.npy"]);
    // The download belongs in the user's cache, where the next run finds it.
    match env::var_os("XDG_CACHE_HOME") {
        Some(cache) => command.env("XDG_CACHE_HOME", cache),
        None => command.env_remove("XDG_CACHE_HOME"),
    };
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let lines = String::from_utf8(output.stdout).unwrap();
    let folder = lines.lines().find_map(|line| line.strip_prefix("Model: "));
    folder.unwrap().to_owned()
});

/// The tests compare the results themselves, so they need no checksum.
pub fn with_model<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    [arguments, &["--model", &MODEL, "--fine-tuned"]].concat()
}

pub static REFERENCE: LazyLock<Reference> =
    LazyLock::new(|| serde_json::from_str(include_str!("reference.json")).unwrap());

static EMBEDDINGS: LazyLock<Array2<f32>> =
    LazyLock::new(|| Array2::read_npy(&include_bytes!("reference.npy")[..]).unwrap());

#[derive(Deserialize)]
pub struct Reference {
    /// The first few are short.
    pub sentences: Vec<String>,
    pub token_counts: Vec<usize>,
}

/// `rows` must be the embeddings of the sentences with these indices.
#[track_caller]
pub fn assert_matches(rows: &[Vec<f32>], indices: &[usize]) {
    assert_eq!(rows.len(), indices.len());
    for (row, &index) in rows.iter().zip(indices) {
        let (expected, sentence) = (EMBEDDINGS.row(index), &REFERENCE.sentences[index]);
        assert_eq!(row.len(), expected.len());
        for (found, expected) in row.iter().zip(expected) {
            let is_close = (found - expected).abs() <= TOLERANCE;
            assert!(is_close, "{found} should be {expected} for {sentence:?}");
        }
    }
}
