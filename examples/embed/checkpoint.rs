//! Finds the model's files, and checks that they hold the model that the kernels implement.
//!
//! Every error names the file. Files are read with blocking calls, which is harmless on the main
//! thread before any sentence is embedded.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_hip::Device;
use hf_hub::HFClient;
use indicatif::ProgressBar;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Map, Value, json};

use crate::Result;
use crate::model::{Error, Model, VOCABULARY, WIDTH};
use crate::tokenizer::{MAX_SEQUENCE_LENGTH, Tokenizer};

pub const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";
const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";

/// What `checksum` gives for the weights of that revision.
const PUBLISHED_CHECKSUM: u32 = 0x65af_50cf;

#[derive(clap::Args)]
pub struct Checkpoint {
    /// A folder with config.json, tokenizer.json and model.safetensors. By default they are
    /// downloaded from Hugging Face once (91 MB), and kept in its cache.
    #[arg(long = "model", value_name = "FOLDER")]
    folder: Option<PathBuf>,

    /// Accept weights whose values differ from the published ones.
    #[arg(long, requires = "folder")]
    fine_tuned: bool,
}

impl Checkpoint {
    pub async fn load(self, device: &Device) -> Result<(Tokenizer, Model)> {
        let folder = match self.folder {
            Some(folder) => folder,
            None => download().await?,
        };
        println!("Model: {}", folder.display());
        check_settings(&folder)?;
        let path = folder.join(TOKENIZER);
        let tokenizer = Tokenizer::parse(&read(&path)?).map_err(|error| naming(&path, error))?;
        let model = load_weights(device, &folder.join(WEIGHTS), self.fine_tuned).await?;
        Ok((tokenizer, model))
    }
}

/// Returns the model's folder in the cache. Files that are there already need no network.
async fn download() -> Result<PathBuf> {
    let (owner, name) = hf_hub::split_id(NAME);
    let repository = HFClient::new()?.model(owner, name);
    let spinner = ProgressBar::new_spinner().with_message(format!("Fetching {NAME} (91 MB)"));
    spinner.enable_steady_tick(Duration::from_millis(100));
    let mut path = PathBuf::new();
    for file in [CONFIG, TOKENIZER, WEIGHTS] {
        let download = repository.download_file().filename(file).revision(REVISION);
        path = download.send().await.map_err(|error| {
            format!("cannot download {file} of {NAME} (--model takes a local copy): {error}")
        })?;
    }
    path.pop();
    Ok(path)
}

/// A model with other settings can have weights of the same shapes, and would give wrong results.
fn check_settings(folder: &Path) -> Result<()> {
    let bert = json!({
        "model_type": "bert",
        "num_hidden_layers": 6,
        "hidden_size": WIDTH,
        "num_attention_heads": 12,
        "intermediate_size": 1536,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-12,
        "position_embedding_type": "absolute",
        "vocab_size": VOCABULARY,
    });
    compare_settings(&folder.join(CONFIG), &bert)?;

    let length = json!({ "max_seq_length": MAX_SEQUENCE_LENGTH });
    let pooling = json!({ "pooling_mode_mean_tokens": true });
    for (file, expected) in [
        ("sentence_bert_config.json", length),
        ("1_Pooling/config.json", pooling),
    ] {
        let path = folder.join(file);
        if path.exists() {
            compare_settings(&path, &expected)?;
        }
    }
    Ok(())
}

/// Writers leave out settings that have their default value, so only those in the file count.
fn compare_settings(path: &Path, expected: &Value) -> Result<()> {
    let settings: Map<String, Value> = serde_json::from_slice(&read(path)?)
        .map_err(|error| naming(path, format!("it is cut off or damaged: {error}")))?;
    for (key, found) in &settings {
        if let Some(wanted) = expected.get(key).filter(|&wanted| wanted != found) {
            let reason = format!("`{key}` is {found}, but this program needs {wanted}");
            return Err(naming(path, reason));
        }
    }
    Ok(())
}

async fn load_weights(device: &Device, path: &Path, fine_tuned: bool) -> Result<Model> {
    let bytes = read(path)?;
    let tensors = SafeTensors::deserialize(&bytes).map_err(|error| {
        let reason = format!("it is cut off, damaged or not a safetensors file: {error}");
        naming(path, reason)
    })?;
    let model = Model::load(device, |name, shape| {
        values(&tensors, name, shape).map_err(|error| naming(path, error))
    });
    let model = model.await?;
    // This comes last, because a wrong shape or type is the more useful message.
    if !fine_tuned && checksum(&tensors) != PUBLISHED_CHECKSUM {
        let reason = "it is damaged: its values differ from the published ones. \
            Delete it and download it again, or pass --fine-tuned if the weights are your own";
        return Err(naming(path, reason));
    }
    Ok(model)
}

fn values(tensors: &SafeTensors, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
    let tensor = tensors.tensor(name)?;
    let (found_type, found_shape) = (tensor.dtype(), tensor.shape());
    if (found_type, found_shape) != (Dtype::F32, shape) {
        return Err(format!("`{name}` is {found_type} {found_shape:?}, not F32 {shape:?}").into());
    }
    // The format is little-endian, as is every machine that async-hip runs on.
    Ok(bytemuck::pod_collect_to_vec(tensor.data()))
}

/// The format has no checksum of its own. This one ignores the order of the tensors and those that
/// the model does not use, so it also holds for a copy that sentence-transformers has saved.
fn checksum(tensors: &SafeTensors) -> u32 {
    tensors
        .iter()
        .filter(|(name, tensor)| tensor.dtype() == Dtype::F32 && !name.starts_with("pooler."))
        .fold(0, |sum, (_, tensor)| {
            sum.wrapping_add(crc32fast::hash(tensor.data()))
        })
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| naming(path, error))
}

fn naming(path: &Path, reason: impl Display) -> Error {
    format!("{}: {reason}", path.display()).into()
}
