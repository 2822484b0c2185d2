//! The two contenders, set up alike.

use std::sync::{Mutex, mpsc};

use async_hip::{Device, In, Kernel, Op, Out, Routine, Stream, Task};
use tokio::sync::OnceCell;

use crate::Result;
use crate::counters::{Counters, Counting};
use crate::peers::Contest;
use crate::raw::Raw;
use crate::sequence::{KERNELS, Sequence, family};

pub type Adding = Task<(Out<[u64]>, u32)>;
type Stage = Kernel<(In<[u32]>, Out<[u32]>, u32)>;
type Cell = Kernel<(In<[u32]>, Out<[u32]>, u32, u32)>;

pub struct Rig {
    pub gpu: Device,
    pub stream: Stream,
    pub image: Vec<u8>,
    pub count: Vec<Counting>,
    pub busy: Vec<Counting>,
    pub stage: Vec<Stage>,
    pub cell: Vec<Cell>,
    pub add: Adding,
    pub counters: Counters,
    pub sequence: Sequence,
    pub raw: Raw,
    pub raw_sequence: Sequence,
    /// Started by the first case that has peers.
    pub contest: OnceCell<Contest>,
}

impl Rig {
    pub async fn new(gpu: Device) -> Result<Self> {
        let (image, tasks) = tokio::try_join!(
            gpu.precompile(include_str!("kernels.hip")),
            gpu.compile(include_str!("fused.hip")),
        )?;
        let (image, stream) = (Vec::from(image), gpu.stream());
        // SAFETY: the image is our own source, and its kernels stay within their slices.
        let rig = unsafe {
            let module = gpu.load(image.clone()).await?;
            Self {
                count: family("count", |name| module.kernel(name))?,
                busy: family("busy", |name| module.kernel(name))?,
                stage: family("stage", |name| module.kernel(name))?,
                cell: family("cell", |name| module.kernel(name))?,
                add: tasks.task("add")?,
                counters: Counters::new(&stream).await?,
                sequence: Sequence::default(),
                raw: Raw::new(gpu.id(), &image)?,
                raw_sequence: Sequence::default(),
                contest: OnceCell::new(),
                gpu,
                stream,
                image,
            }
        };
        rig.warm_up().await?;
        Ok(rig)
    }

    /// A kernel's first launch waits for the whole device.
    async fn warm_up(&self) -> Result<()> {
        for _ in 0..KERNELS {
            self.launch(&self.stream).await?;
        }
        for _ in 0..KERNELS {
            self.launch_busy(&self.stream, 0).await?;
        }
        for kernels in [&self.raw.count, &self.raw.busy] {
            let raw = self.raw.enter();
            (0..KERNELS).for_each(|_| raw.launch(kernels, self.raw_sequence.next_with(0)));
        }
        self.check().await
    }

    /// Launches the next `count` kernel.
    pub fn launch(&self, stream: &Stream) -> Op<()> {
        (self.counters).launch(stream, &self.count, self.sequence.next())
    }

    pub fn launch_busy(&self, stream: &Stream, micros: u32) -> Op<()> {
        (self.counters).launch(stream, &self.busy, self.sequence.next_with(micros))
    }

    /// Checks that every launch of both contenders' sequences has run once.
    pub async fn check(&self) -> Result<()> {
        self.sequence
            .check(self.counters.read(&self.stream).await?)?;
        let sums = self.raw.enter().read_counters(self.raw.counters);
        self.raw_sequence.check(sums)
    }
}

/// A closure that holds up a stream until this is dropped.
pub struct Gate {
    _hold: mpsc::Sender<()>,
}

impl Gate {
    pub fn shut(stream: &Stream) -> Result<Self> {
        let (hold, released) = mpsc::channel::<()>();
        let released = Mutex::new(released);
        let gate = Routine::<(u32,)>::new("gate").with_closure("wait", move |_| {
            // It returns when `hold` is dropped.
            let _ = released.lock().expect("nothing panics with it").recv();
            Ok(())
        });
        stream.call(&gate, 1, (0,)).detach()?;
        Ok(Self { _hold: hold })
    }
}
