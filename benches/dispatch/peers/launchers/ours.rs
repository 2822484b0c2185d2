//! The library, with its default settings.

use async_hip::{Device, Stream};
use futures::TryFutureExt;

use super::{Launcher, STREAMS, Setup};
use crate::Result;
use crate::counters::{Counters, Counting};
use crate::sequence::{Launch, Sums, family};

struct Ours {
    stream: Stream,
    count: Vec<Counting>,
    counters: Counters,
}

pub async fn open(setup: &Setup) -> Result<Vec<impl Launcher + use<>>> {
    let gpu = Device::open(setup.device()).await?;
    // SAFETY: the image is our own source, and the kernels stay within their slices.
    let count = unsafe {
        let module = gpu.load(setup.image.clone()).await?;
        family("count", |name| module.kernel(name))?
    };
    let mut launchers = Vec::new();
    for _ in 0..STREAMS {
        let stream = gpu.stream();
        launchers.push(Ours {
            counters: Counters::new(&stream).await?,
            count: count.clone(),
            stream,
        });
    }
    Ok(launchers)
}

impl Launcher for Ours {
    fn launch(&self, launch: Launch) -> impl Future<Output = Result<()>> + Send {
        (self.counters.launch(&self.stream, &self.count, launch)).err_into()
    }

    async fn sums(&self) -> Result<Sums> {
        self.counters.read(&self.stream).await
    }
}
