//! The example's `shard.rs`, on cudarc and `spawn_blocking`.
//!
//! A batch is one trip to the blocking pool: two copies, two launches and a spinning synchronize,
//! with no event at all.

use std::sync::{Arc, mpsc};

use async_hip::{Backend, DeviceId, Dim3, Shape};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DeviceRepr, LaunchConfig, PinnedHostSlice,
    PushKernelArg, ValidAsZeroBits,
};
use cudarc::nvrtc::Ptx;
use tokio::task::spawn_blocking;

use super::example::Matrix;
use super::example::batcher::{Searcher, WORKERS};
use super::example::layout::{self, Column, Hit, Sizes};
use super::example::query::Query;
use crate::Result;

// SAFETY: it is `repr(C)`, as the kernels declare it.
unsafe impl DeviceRepr for Sizes {}
// SAFETY: as above.
unsafe impl DeviceRepr for Hit {}
// SAFETY: it is `Pod`.
unsafe impl ValidAsZeroBits for Hit {}

/// `in_use` is dropped after all that this makes.
pub fn load(
    device: DeviceId,
    image: Vec<u8>,
    matrix: &Matrix,
    in_use: mpsc::Sender<()>,
) -> Result<Vec<Vec<CudarcSearcher>>> {
    if device.backend() != Backend::Cuda {
        return Err("the service's baseline is cudarc, which needs an NVIDIA GPU".into());
    }
    let context = CudaContext::new(device.index())?;
    // SAFETY: the rows are whole before any search, and every other buffer has one stream.
    unsafe { context.disable_event_tracking() };
    let module = context.load_module(Ptx::from_binary(image))?;
    let stream = context.new_stream()?;
    let packed = layout::pack_rows(matrix, 0..matrix.rows())?;
    let shard = Arc::new(Shard {
        largest: Sizes::largest(matrix.rows(), matrix.dimension())?,
        rows: stream.clone_htod(&packed)?,
        score_groups: module.load_function("score_groups")?,
        pick_best: module.load_function("pick_best")?,
    });
    stream.synchronize()?;

    let worker = |_| {
        let workspace = Workspace::new(&context, shard.clone(), in_use.clone())?;
        Ok(vec![CudarcSearcher(Some(Box::new(workspace)))])
    };
    (0..WORKERS).map(worker).collect()
}

struct Shard {
    largest: Sizes,
    rows: CudaSlice<Column>,
    score_groups: CudaFunction,
    pick_best: CudaFunction,
}

/// Empty while the blocking pool has the workspace.
pub struct CudarcSearcher(Option<Box<Workspace>>);

impl Searcher for CudarcSearcher {
    fn first_id(&self) -> usize {
        0
    }

    async fn search(&mut self, batch: &[Query]) -> Result<&[Hit]> {
        let mut workspace = self.0.take().ok_or("an earlier batch failed")?;
        let sizes = workspace.shard.largest.for_batch(batch);
        layout::pack_queries(batch, workspace.host_queries.front(sizes.queries_len()));
        let done = spawn_blocking(move || workspace.run(sizes).map(|()| workspace)).await??;
        Ok(self.0.insert(done).host_hits.front(sizes.hits_len()))
    }
}

struct Workspace {
    shard: Arc<Shard>,
    stream: Arc<CudaStream>,
    host_queries: Pinned<Column>,
    queries: CudaSlice<Column>,
    group_scores: CudaSlice<f32>,
    hits: CudaSlice<Hit>,
    host_hits: Pinned<Hit>,
    _in_use: mpsc::Sender<()>,
}

impl Workspace {
    fn new(
        context: &Arc<CudaContext>,
        shard: Arc<Shard>,
        in_use: mpsc::Sender<()>,
    ) -> Result<Self> {
        let (stream, sizes) = (context.new_stream()?, shard.largest);
        Ok(Self {
            host_queries: Pinned::new(context, sizes.queries_len())?,
            queries: stream.alloc_zeros(sizes.queries_len())?,
            group_scores: stream.alloc_zeros(sizes.group_scores_len())?,
            hits: stream.alloc_zeros(sizes.hits_len())?,
            host_hits: Pinned::new(context, sizes.hits_len())?,
            shard,
            stream,
            _in_use: in_use,
        })
    }

    fn run(&mut self, sizes: Sizes) -> Result<()> {
        let (shard, stream) = (&*self.shard, &self.stream);
        let (rows_len, queries_len) = (sizes.matrix_len(), sizes.queries_len());
        let (scores_len, hits_len) = (sizes.group_scores_len(), sizes.hits_len());

        let mut queries = self.queries.slice_mut(..queries_len);
        stream.memcpy_htod(&*self.host_queries.front(queries_len), &mut queries)?;

        let mut score = stream.launch_builder(&shard.score_groups);
        score.arg(&shard.rows).arg(&rows_len);
        score.arg(&self.queries).arg(&queries_len);
        score.arg(&mut self.group_scores).arg(&scores_len);
        // SAFETY: those are its parameters, and the buffers have room for the largest batch.
        unsafe { score.arg(&sizes).launch(config(sizes.score_shape())) }?;

        let mut pick = stream.launch_builder(&shard.pick_best);
        pick.arg(&shard.rows).arg(&rows_len);
        pick.arg(&self.queries).arg(&queries_len);
        pick.arg(&self.group_scores).arg(&scores_len);
        pick.arg(&mut self.hits).arg(&hits_len);
        // SAFETY: as above.
        unsafe { pick.arg(&sizes).launch(config(sizes.pick_shape())) }?;

        stream.memcpy_dtoh(&self.hits.slice(..hits_len), self.host_hits.front(hits_len))?;
        Ok(stream.synchronize()?)
    }
}

fn config(shape: Shape) -> LaunchConfig {
    let (grid, block) = (shape.grid(), shape.block());
    let extents = |Dim3 { x, y, z }| [x, y, z].map(|n| n.try_into().expect("it is small")).into();
    LaunchConfig {
        grid_dim: extents(grid),
        block_dim: extents(block),
        shared_mem_bytes: 0,
    }
}

/// Pinned memory as a plain slice. cudarc's own type can only be copied whole, and spends an event
/// on each use.
struct Pinned<T> {
    memory: PinnedHostSlice<T>,
    address: usize,
}

impl<T: DeviceRepr + ValidAsZeroBits> Pinned<T> {
    fn new(context: &Arc<CudaContext>, len: usize) -> Result<Self> {
        // SAFETY: it is zeroed below. With no flags it is not write-combined, and so quick to read.
        let mut memory = unsafe { context.alloc_pinned_with_flags::<T>(len, 0) }?;
        let start = memory.as_mut_ptr()?;
        // SAFETY: it has `len` elements.
        unsafe { start.write_bytes(0, len) };
        let address = start.expose_provenance();
        Ok(Self { memory, address })
    }

    fn front(&mut self, len: usize) -> &mut [T] {
        assert!(len <= self.memory.len());
        let start = std::ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: the elements are initialised, and `run` waits for its copies before it returns.
        unsafe { std::slice::from_raw_parts_mut(start, len) }
    }
}
