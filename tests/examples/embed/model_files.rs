//! Model folders in which one file is missing, damaged or from another model.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::reference::MODEL;
use crate::program::Example;

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const ARGUMENTS: [&str; 5] = ["in.txt", "--output", "out.npy", "--model", "copy"];

fn original(file: &str) -> Vec<u8> {
    fs::read(Path::new(&*MODEL).join(file)).unwrap()
}

/// An example beside a copy of the model that lacks `missing`.
fn without(missing: &str) -> Example {
    let example = Example::new("embed");
    fs::write(example.path("in.txt"), "Hi\n").unwrap();
    fs::create_dir_all(example.path("copy/1_Pooling")).unwrap();
    for file in FILES.into_iter().filter(|&file| file != missing) {
        symlink(
            Path::new(&*MODEL).join(file),
            example.path("copy").join(file),
        )
        .unwrap();
    }
    example
}

#[track_caller]
fn assert_refused(file: &str, contents: &[u8], reason: &str) -> Example {
    let example = without(file);
    fs::write(example.path("copy").join(file), contents).unwrap();
    example.fails(&ARGUMENTS, &format!("copy/{file}: {reason}"));
    assert!(!example.path("out.npy").exists());
    example
}

/// The file, with the first `old` replaced.
fn edited(file: &str, old: &str, new: &str) -> Vec<u8> {
    let bytes = original(file);
    let start = memchr::memmem::find(&bytes, old.as_bytes()).expect(old);
    [&bytes[..start], new.as_bytes(), &bytes[start + old.len()..]].concat()
}

#[test]
fn a_missing_or_cut_off_file_is_named() {
    for file in FILES {
        without(file).fails(&ARGUMENTS, &format!("copy/{file}: No such file"));
        let bytes = original(file);
        assert_refused(file, &bytes[..bytes.len() / 2], "it is cut off");
    }
}

#[test]
fn other_settings_are_refused() {
    let relu = edited("config.json", "\"gelu\"", "\"relu\"");
    assert_refused("config.json", &relu, r#"`hidden_act` is "relu", but"#);
    let length = br#"{"max_seq_length": 128}"#;
    assert_refused(
        "sentence_bert_config.json",
        length,
        "`max_seq_length` is 128",
    );
    let pooling = br#"{"pooling_mode_mean_tokens": false}"#;
    assert_refused(
        "1_Pooling/config.json",
        pooling,
        "`pooling_mode_mean_tokens` is false",
    );
    let cased = edited(
        "tokenizer.json",
        "\"lowercase\":true",
        "\"lowercase\":false",
    );
    assert_refused(
        "tokenizer.json",
        &cased,
        "it is the tokenizer of another model",
    );
}

#[test]
fn a_tensor_of_another_type_shape_or_name_is_refused() {
    let file = "model.safetensors";
    let name = "`embeddings.position_embeddings.weight`";
    for (old, new, reason) in [
        (
            r#"F32","shape":[512"#,
            r#"I32","shape":[512"#,
            format!("{name} is I32 [512, 384], not"),
        ),
        (
            "[512,384]",
            "[384,512]",
            format!("{name} is F32 [384, 512], not F32 [512, 384]"),
        ),
        (
            "position_embeddings",
            "position_embeddingz",
            format!("tensor {name} not found"),
        ),
    ] {
        assert_refused(file, &edited(file, old, new), &reason);
    }
}

#[test]
fn damaged_values_are_refused() {
    let file = "model.safetensors";
    let mut bytes = original(file);
    // These become NaNs within a layer's matrix.
    let start = bytes.len() - 5_000_000;
    bytes[start..start + 8].fill(0xff);
    let example = assert_refused(file, &bytes, "it is damaged");
    example.fails(
        &[&ARGUMENTS[..], &["--fine-tuned"]].concat(),
        "an embedding is not finite",
    );
}
