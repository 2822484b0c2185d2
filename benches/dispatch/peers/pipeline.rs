//! The `pipeline` case against cuda-async.

use std::time::Instant;

use async_hip::Backend;

use super::chains;
use crate::Result;
use crate::launches::micros;
use crate::pipeline::{Variation, compare};
use crate::report::Row;
use crate::rig::Rig;
use crate::sequence::KERNELS;

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    if rig.gpu.id().backend() != Backend::Cuda {
        return Ok(Vec::new());
    }
    let names = Vec::from_iter((0..KERNELS).map(|index| format!("stage_{index}")));
    let queue = &chains::open(rig.gpu.id().index(), rig.image.clone(), names, 1)?[0];
    compare(rig, "pipeline_cuda_async", Variation::None, |requests| {
        chains::run(async move {
            let mut times = Vec::new();
            for launches in requests {
                let start = Instant::now();
                let request = queue.complete(|context| {
                    // SAFETY: `compare` gives launches of the `stage` kernels on its own memory.
                    (launches.iter())
                        .try_for_each(|launch| unsafe { queue.launch(context, launch) })
                });
                request.await?;
                times.push(micros(start));
            }
            Ok(times)
        })
    })
    .await
}
