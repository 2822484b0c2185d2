//! Only NVIDIA's driver has one-node graphs by itself, so these tests stock other devices by hand.

use futures::future::try_join_all;

use super::chains::STOCK;
use super::stock::RETENTION;
use super::streak::LENGTH;
use crate::device::{Device, DeviceBuilder};
use crate::error::Result;
use crate::kernel::{Kernel, Module, Out, Shape};
use crate::memory::Buffer;
use crate::stream::Stream;
use crate::testing::{Call, SimulatedDevice};

type Step = Kernel<(Out<[u32]>, u32)>;

/// A module of `count` kernels. Each multiplies by 3, and adds its argument and its own index.
async fn steps(device: &Device, count: usize) -> Result<(Module, Vec<Step>)> {
    let kernel = |index| {
        format!(
            "__global__ void step{index}(unsigned* x, size_t, unsigned a) {{ *x = *x * 3 + a + {index}; }}\n"
        )
    };
    let module = device
        .compile(String::from_iter((0..count).map(kernel)))
        .await?;
    // SAFETY: the tests launch one thread, on one element.
    let kernels = (0..count).map(|index| unsafe { module.kernel(&format!("step{index}")) });
    let kernels = kernels.collect::<Result<_>>()?;
    Ok((module, kernels))
}

async fn stock(device: &Device) -> Result<()> {
    let module = device
        .compile("__global__ void stand_in(size_t) {}")
        .await?;
    let function = module.untyped_kernel("stand_in")?.function.raw();
    std::mem::forget(module);
    let engine = device.engine().clone();
    let loader = &device.engine().loader;
    crate::completion::Op::run_on(loader, move || {
        // SAFETY: the kernel is empty, has one parameter of a pointer's size, and is never unloaded.
        engine.stalling_call(|driver| unsafe { engine.chains.stock(&engine, driver, function) })
    })
    .await
}

struct Counter {
    stream: Stream,
    value: Buffer<u32>,
    expected: u32,
    launches: u32,
}

impl Counter {
    async fn new(device: &Device) -> Result<Self> {
        let stream = device.stream();
        Ok(Self {
            value: stream.zeros(1).await?,
            stream,
            expected: 0,
            launches: 0,
        })
    }

    fn launch(&mut self, kernels: &[Step], index: usize) -> crate::completion::Op<()> {
        self.launches += 1;
        self.expected = (self.expected.wrapping_mul(3)).wrapping_add(self.launches + index as u32);
        (self.stream).launch(
            &kernels[index],
            Shape::new(1, 1),
            (&mut self.value, self.launches),
        )
    }

    async fn await_each(&mut self, kernels: &[Step]) -> Result<()> {
        for index in 0..kernels.len() {
            self.launch(kernels, index).await?;
        }
        self.check().await
    }

    async fn check(&self) -> Result<()> {
        assert_eq!(self.stream.download(&self.value).await?, [self.expected]);
        Ok(())
    }
}

async fn simulated(settings: DeviceBuilder) -> Result<(SimulatedDevice, Counter)> {
    let gpu = SimulatedDevice::open(settings).await?;
    stock(&gpu).await?;
    let counter = Counter::new(&gpu).await?;
    Ok((gpu, counter))
}

#[tokio::test]
async fn kernels_in_turn_each_get_a_graph_after_their_first_launch() -> Result<()> {
    for is_allowed in [true, false] {
        let (gpu, mut counter) = simulated(Device::builder().launch_as_graphs(is_allowed)).await?;
        let (_module, kernels) = steps(&gpu, 12).await?;
        for round in 0..4 {
            counter.await_each(&kernels).await?;
            assert_eq!(gpu.graph_launches(), 12 * round * usize::from(is_allowed));
        }
        assert_eq!(gpu.live_graphs(), STOCK);
    }
    Ok(())
}

#[tokio::test]
async fn more_kernels_than_graphs_do_not_thrash_and_idle_ones_give_way() -> Result<()> {
    let (gpu, mut counter) = simulated(Device::builder()).await?;
    let (_module, kernels) = steps(&gpu, STOCK + 6).await?;
    for _ in 0..4 {
        counter.await_each(&kernels).await?;
    }
    assert_eq!(gpu.graph_launches(), 3 * STOCK);

    for _ in 0..RETENTION {
        counter.launch(&kernels, STOCK).await?;
    }
    let before = gpu.graph_launches();
    counter.launch(&kernels, STOCK).await?;
    assert_eq!(gpu.graph_launches(), before + 1);
    counter.check().await
}

#[tokio::test]
async fn streams_that_take_turns_launch_plainly() -> Result<()> {
    let (gpu, mut one) = simulated(Device::builder()).await?;
    let (mut other, (_module, kernels)) = (Counter::new(&gpu).await?, steps(&gpu, 1).await?);
    for _ in 0..10 {
        one.await_each(&kernels).await?;
        other.await_each(&kernels).await?;
    }
    assert_eq!(gpu.graph_launches(), 0);
    Ok(())
}

#[tokio::test]
async fn a_kernel_that_a_graph_refuses_is_launched_plainly_and_costs_no_graph() -> Result<()> {
    let (gpu, mut counter) = simulated(Device::builder()).await?;
    let (_module, kernels) = steps(&gpu, LENGTH).await?;
    gpu.fail_next(Call::UpdateGraph);
    for _ in 0..4 {
        counter.await_each(&kernels).await?;
    }
    assert_eq!(
        (gpu.graph_launches(), gpu.live_graphs()),
        (3 * (LENGTH - 1), STOCK)
    );
    Ok(())
}

#[tokio::test]
async fn an_unload_gives_its_kernels_graphs_back_to_the_stock() -> Result<()> {
    let (gpu, mut counter) = simulated(Device::builder()).await?;
    for round in 1..=2 {
        let (module, kernels) = steps(&gpu, STOCK).await?;
        counter.await_each(&kernels).await?;
        counter.await_each(&kernels).await?;
        assert_eq!(gpu.graph_launches(), round * STOCK);
        drop(kernels);
        module.unload().await?;
    }
    Ok(())
}

#[tokio::test]
async fn launches_in_flight_on_many_streams_keep_their_own_arguments() -> Result<()> {
    let device = Device::open("cpu:62").await?;
    stock(&device).await?;
    let (_module, kernels) = steps(&device, 12).await?;
    let mut counters = try_join_all((0..10).map(|_| Counter::new(&device))).await?;
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..250 {
        let counter = &mut counters[random.usize(..10)];
        for _ in 0..20 {
            counter.launch(&kernels, random.usize(..12)).detach()?;
        }
    }
    try_join_all(counters.iter().map(Counter::check)).await?;
    Ok(())
}
