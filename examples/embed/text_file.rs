//! The command: embeds each line of a text file, and writes the rows to a .npy file.
//!
//! A blocking task reads and tokenizes, and the main thread writes. Both can wait for the disk
//! without holding up the tasks that feed the device.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use async_hip::Device;
use futures::{TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::checkpoint::Checkpoint;
use crate::embedder::Embedder;
use crate::model::WIDTH;
use crate::{Result, npy, signal};

/// A line is held in memory whole, although only its start counts.
const MAX_LINE_BYTES: usize = 16 << 20;
/// How many sentences the reader may be ahead of the device.
const READ_AHEAD: usize = 256;

pub async fn embed(device: &Device, model: Checkpoint, input: &Path, output: &Path) -> Result<()> {
    let stop = signal::stop_signal()?;
    tokio::select! {
        outcome = write_rows(device, model, input.to_owned(), output) => outcome,
        // Dropping the other future deletes its temporary file.
        () = stop => Err(format!("interrupted: {} was not written", output.display()).into()),
    }
}

async fn write_rows(
    device: &Device,
    model: Checkpoint,
    input: PathBuf,
    output: &Path,
) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    if identity(output).is_some_and(|output| Some(output) == identity(&input)) {
        return Err(format!("{}: the output would replace the input", output.display()).into());
    }
    let mut writer = npy::Writer::create(output, &[0, WIDTH])?;
    let path = input.clone();
    let total = spawn_blocking(move || count_sentences(&path)).await??;
    let (tokenizer, model) = model.load(device).await?;

    let start = Instant::now();
    let (sender, mut receiver) = mpsc::channel(READ_AHEAD);
    let reader = spawn_blocking(move || {
        for_each_sentence(&input, |sentence| {
            Ok(sender.blocking_send(tokenizer.encode(sentence))?)
        })
    });
    let sentences = stream::poll_fn(move |context| receiver.poll_recv(context));
    let mut embeddings = Embedder::new(device, model).embed_all(sentences);
    let (progress, mut rows) = (progress_bar(total)?, 0);
    while let Some(embedding) = embeddings.try_next().await? {
        writer.write(&embedding)?;
        rows += 1;
        progress.inc(1);
    }
    reader.await??;
    writer.finish(&[rows, WIDTH])?;
    progress.finish_and_clear();
    let (output, seconds) = (output.display(), start.elapsed().as_secs_f64());
    println!("Wrote {rows} x {WIDTH} floats to {output} in {seconds:.2} s");
    Ok(())
}

/// This pass also finds a bad line before any work is spent. A pipe can be read only once, so it
/// has no count.
fn count_sentences(path: &Path) -> Result<Option<u64>> {
    if fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir()) {
        return Ok(None);
    }
    let mut count = 0;
    for_each_sentence(path, |_| {
        count += 1;
        Ok(())
    })?;
    Ok(Some(count))
}

/// A line ends at LF, CRLF or CR, as it does when Python reads a text file.
fn for_each_sentence(path: &Path, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let name = path.display();
    let file = File::open(path).map_err(|error| format!("{name}: {error}"))?;
    let (mut file, mut bytes, mut number) = (BufReader::new(file), Vec::new(), 1);
    loop {
        bytes.clear();
        let mut limited = file.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        match limited.read_until(b'\n', &mut bytes) {
            Ok(0) => return Ok(()),
            Ok(1..=MAX_LINE_BYTES) => {}
            Ok(_) => {
                return Err(format!("{name}: line {number} is over {MAX_LINE_BYTES} bytes").into());
            }
            Err(error) => return Err(format!("{name}: {error}").into()),
        }
        // No text has a NUL, but UTF-16 is full of them and can otherwise pass for UTF-8.
        let line = str::from_utf8(&bytes)
            .ok()
            .filter(|line| !line.contains('\0'));
        let line = line.ok_or_else(|| {
            format!("{name}: line {number} is not UTF-8 text: save the file as UTF-8")
        })?;
        let line = line.strip_suffix('\n').unwrap_or(line);
        for sentence in line.strip_suffix('\r').unwrap_or(line).split('\r') {
            visit(sentence)?;
            number += 1;
        }
    }
}

/// It is drawn on the standard error, and only if that is a terminal.
fn progress_bar(total: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match total {
        Some(total) => (
            ProgressBar::new(total),
            "{wide_bar} {human_pos}/{human_len} sentences, {eta} left",
        ),
        None => (ProgressBar::no_length(), "{spinner} {human_pos} sentences"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template)?);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}
