//! Gathers queries into batches, runs each on every shard, and merges the hits.
//!
//! Nothing waits for a batch to fill. A worker that is free takes whatever has queued up, so a lone
//! query starts at once, and batches grow with the load.

use std::iter::zip;
use std::sync::Arc;

use futures::future::join_all;
use serde::Serialize;
use tokio::sync::{Mutex, OwnedSemaphorePermit, mpsc, oneshot};

use super::Result;
use super::layout::{Hit, MAX_BATCH};
use super::metrics::Counters;
use super::query::Query;

/// The batches in flight. With two, the devices work on one while the host deals with the other.
pub const WORKERS: usize = 2;
pub const STOPPED: &str = "the batcher has stopped";

/// Searches one shard, for one batch at a time.
pub trait Searcher: Send + 'static {
    /// The id of the shard's first row.
    fn first_id(&self) -> usize;

    /// Returns equally many hits for each query in turn. The future must be run to its end.
    fn search(&mut self, batch: &[Query]) -> impl Future<Output = Result<&[Hit]>> + Send;
}

#[derive(Serialize)]
pub struct Answer {
    ids: Vec<usize>,
    scores: Vec<f32>,
}

pub struct Batcher {
    /// The permits bound it.
    queue: mpsc::UnboundedSender<(Query, Ticket)>,
}

type Queue = Mutex<mpsc::UnboundedReceiver<(Query, Ticket)>>;

struct Ticket {
    reply: oneshot::Sender<Result<Answer, String>>,
    permit: OwnedSemaphorePermit,
}

impl Batcher {
    /// The workers end when it is dropped.
    ///
    /// They have a thread to themselves. Among the handlers they would wait in line just when the
    /// service is busiest, and take time from it.
    pub fn start(workers: Vec<Vec<impl Searcher>>, counters: &Arc<Counters>) -> Result<Self> {
        let (queue, receiver) = mpsc::unbounded_channel();
        let receiver = Arc::new(Mutex::new(receiver));
        let workers = workers
            .into_iter()
            .map(|worker| work(worker, receiver.clone(), counters.clone()));
        let workers = join_all(workers);
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let thread = std::thread::Builder::new().name("batcher".to_owned());
        thread.spawn(move || runtime.block_on(workers))?;
        Ok(Self { queue })
    }

    /// Only a panic stops it.
    pub fn has_stopped(&self) -> bool {
        self.queue.is_closed()
    }

    /// If the future is dropped before its batch starts, the query is skipped.
    pub async fn search(
        &self,
        query: Query,
        permit: OwnedSemaphorePermit,
    ) -> Result<Answer, String> {
        let (reply, answer) = oneshot::channel();
        // If this fails it drops `reply`, which is reported below.
        let _ = self.queue.send((query, Ticket { reply, permit }));
        answer.await.map_err(|_| STOPPED)?
    }
}

async fn work(mut worker: Vec<impl Searcher>, queue: Arc<Queue>, counters: Arc<Counters>) {
    let first_ids = Vec::from_iter(worker.iter().map(Searcher::first_id));
    let mut waiting = Vec::with_capacity(MAX_BATCH);
    loop {
        let taken = queue.lock().await.recv_many(&mut waiting, MAX_BATCH).await;
        if taken == 0 {
            return;
        }
        for _abandoned in waiting.extract_if(.., |(_, ticket)| ticket.reply.is_closed()) {
            counters.skipped.add(1);
        }
        if waiting.is_empty() {
            continue;
        }
        let (batch, tickets): (Vec<_>, Vec<_>) = waiting.drain(..).unzip();
        counters.batches.add(1);
        counters.batched.add(batch.len());

        // Unlike `try_join_all`, this lets the other shards finish when one fails.
        let found = join_all(worker.iter_mut().map(|searcher| searcher.search(&batch))).await;
        let found: Result<Vec<_>> = found.into_iter().collect();
        for (i, Ticket { reply, permit }) in tickets.into_iter().enumerate() {
            let answer = match &found {
                Ok(found) => {
                    let own = found.iter().map(|hits| nth_part(hits, i, batch.len()));
                    Ok(merge(zip(first_ids.iter().copied(), own), batch[i].k))
                }
                Err(error) => Err(error.to_string()),
            };
            // First, or the client's next request could be refused for want of it.
            drop(permit);
            // The client may have hung up since.
            let _ = reply.send(answer);
        }
    }
}

fn nth_part(hits: &[Hit], n: usize, parts: usize) -> &[Hit] {
    let len = hits.len() / parts;
    &hits[n * len..][..len]
}

/// Takes each shard's first id, and its hits for one query.
fn merge<'a>(shards: impl Iterator<Item = (usize, &'a [Hit])>, k: usize) -> Answer {
    let mut best = Vec::new();
    for (first_id, hits) in shards {
        let hits = hits.iter().take(k);
        best.extend(hits.map(|hit| (first_id + hit.row as usize, hit.score)));
    }
    best.sort_by(|(a_id, a), (b_id, b)| b.total_cmp(a).then(a_id.cmp(b_id)));
    let (ids, scores) = best.into_iter().take(k).unzip();
    Answer { ids, scores }
}
