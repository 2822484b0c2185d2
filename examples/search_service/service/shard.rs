//! A device's share of the matrix, and the work that a batch does there.

use std::sync::Arc;

use async_hip::{Buffer, Device, In, Kernel, Out, PinnedBuffer, Shape, Stream, TransferError};
use bytemuck::{Pod, Zeroable};

use super::batcher::{Searcher, WORKERS};
use super::layout::{self, Column, Hit, Sizes};
use super::query::Query;
use super::{Matrix, Result};

type ScoreGroups = Kernel<(In<[Column]>, In<[Column]>, Out<[f32]>, Sizes)>;
type PickBest = Kernel<(In<[Column]>, In<[Column]>, In<[f32]>, Out<[Hit]>, Sizes)>;

/// Splits the rows evenly over the devices, and returns workers with a searcher for each share.
pub async fn load(devices: &[Device], matrix: &Matrix) -> Result<Vec<Vec<DeviceSearcher>>> {
    let mut workers = Vec::from_iter((0..WORKERS).map(|_| Vec::new()));
    let count = devices.len().min(matrix.rows());
    for (i, device) in devices[..count].iter().enumerate() {
        let ids = matrix.rows() * i / count..matrix.rows() * (i + 1) / count;
        let (score_groups, pick_best) = compile(device).await?;
        let shard = Arc::new(Shard {
            first_id: ids.start,
            largest: Sizes::largest(ids.len(), matrix.dimension())?,
            rows: device
                .stream()
                .upload(layout::pack_rows(matrix, ids)?)
                .await?,
            score_groups,
            pick_best,
        });
        for worker in &mut workers {
            let mut searcher = DeviceSearcher::new(device, shard.clone()).await?;
            // A kernel's first launch can hold up the whole device.
            let vector = vec![0.0; matrix.dimension()];
            searcher.search(&[Query { vector, k: 1 }]).await?;
            worker.push(searcher);
        }
    }
    Ok(workers)
}

struct Shard {
    first_id: usize,
    largest: Sizes,
    rows: Buffer<Column>,
    score_groups: ScoreGroups,
    pick_best: PickBest,
}

/// A stream and all the memory that a batch needs, so that searching allocates none.
pub struct DeviceSearcher {
    shard: Arc<Shard>,
    pub stream: Stream,
    host_queries: PinnedBuffer<Column>,
    queries: Buffer<Column>,
    group_scores: Buffer<f32>,
    hits: Buffer<Hit>,
    host_hits: PinnedBuffer<Hit>,
}

impl DeviceSearcher {
    async fn new(device: &Device, shard: Arc<Shard>) -> Result<Self> {
        let (stream, sizes) = (device.stream(), shard.largest);
        Ok(Self {
            host_queries: device.pinned(sizes.queries_len()).await?,
            queries: stream.zeros(sizes.queries_len()).await?,
            group_scores: stream.zeros(sizes.group_scores_len()).await?,
            hits: stream.zeros(sizes.hits_len()).await?,
            host_hits: device.pinned(sizes.hits_len()).await?,
            shard,
            stream,
        })
    }
}

impl Searcher for DeviceSearcher {
    fn first_id(&self) -> usize {
        self.shard.first_id
    }

    async fn search(&mut self, batch: &[Query]) -> Result<&[Hit]> {
        let (shard, stream) = (&*self.shard, &self.stream);
        let sizes = shard.largest.for_batch(batch);
        let mut queries = self.queries.slice_mut(..sizes.queries_len())?;
        let mut scores = self.group_scores.slice_mut(..sizes.group_scores_len())?;
        let mut hits = self.hits.slice_mut(..sizes.hits_len())?;
        if self.host_hits.len() < hits.len() {
            // A failed device has kept a part.
            return Err(stream.device().failed().await.into());
        }
        let mut host_queries = lend_end(&mut self.host_queries, queries.len());
        let host_hits = lend_end(&mut self.host_hits, hits.len());
        layout::pack_queries(batch, &mut host_queries);

        let upload = stream.upload_into(&mut queries, host_queries);
        let score = stream.launch(
            &shard.score_groups,
            sizes.score_shape(),
            (&shard.rows, &queries, &mut scores, sizes),
        );
        let pick = stream.launch(
            &shard.pick_best,
            sizes.pick_shape(),
            (&shard.rows, &queries, &scores, &mut hits, sizes),
        );
        let download = stream.download_into(&hits, host_hits);

        // The stream runs in order, so only the first of these has to wait.
        let downloaded = take_back(&mut self.host_hits, download.await);
        let uploaded = take_back(&mut self.host_queries, upload.await);
        if let Err(error) = uploaded.and(score.await).and(pick.await).and(downloaded) {
            // The kernels' outputs are poisoned now, which would fail every later batch too.
            let _ = stream.fill(&mut scores, 0.0).detach();
            let _ = stream.fill(&mut hits, Hit::zeroed()).detach();
            return Err(error.into());
        }
        Ok(&self.host_hits[self.host_hits.len() - hits.len()..])
    }
}

/// A copy owns its host memory, so to copy part of a buffer, that part is split off.
fn lend_end<T: Pod>(buffer: &mut PinnedBuffer<T>, len: usize) -> PinnedBuffer<T> {
    let end = buffer.split_off(buffer.len() - len);
    end.expect("the buffer has room for the largest batch")
}

/// The part comes back from a failed copy too, so the next batch finds the buffer whole. Only a
/// device that has failed for good may keep it.
fn take_back<T: Pod>(
    buffer: &mut PinnedBuffer<T>,
    copied: Result<PinnedBuffer<T>, TransferError<PinnedBuffer<T>>>,
) -> async_hip::Result<()> {
    let (outcome, end) = match copied.map_err(TransferError::into_parts) {
        Ok(end) => (Ok(()), end),
        Err((error, end)) => (Err(error), end),
    };
    if !end.is_empty() {
        buffer.unsplit(end).expect("it is this buffer's end");
    }
    outcome
}

async fn compile(device: &Device) -> Result<(ScoreGroups, PickBest)> {
    let module = device.compile(layout::SOURCE).await?;
    // SAFETY: with the shape and the lengths that their `Sizes` call for, the kernels stay within
    // their slices and write only the last. The checks below refuse any other launch.
    let (score, pick): (ScoreGroups, PickBest) =
        unsafe { (module.kernel("score_groups")?, module.kernel("pick_best")?) };
    let score = score.with_check(|shape, (rows, queries, scores, sizes)| {
        let lens = [rows.len(), queries.len(), scores.len()];
        check_launch(*sizes, shape, sizes.score_shape(), &lens)
    });
    let pick = pick.with_check(|shape, (rows, queries, scores, hits, sizes)| {
        let lens = [rows.len(), queries.len(), scores.len(), hits.len()];
        check_launch(*sizes, shape, sizes.pick_shape(), &lens)
    });
    Ok((score, pick))
}

fn check_launch(sizes: Sizes, shape: &Shape, wanted: Shape, lens: &[usize]) -> Result<(), String> {
    let wanted_lens = [
        sizes.matrix_len(),
        sizes.queries_len(),
        sizes.group_scores_len(),
        sizes.hits_len(),
    ];
    if *shape != wanted || !wanted_lens.starts_with(lens) {
        return Err("the shape or a slice does not match the sizes".to_owned());
    }
    Ok(())
}
