//! Recorded graphs and batches, on a runtime whose graphs skip waits, fill wrongly and leak.

use std::ffi::c_int;

use async_hip::{Buffer, CopyNode, Device, FillNode, Out, Result};
use fastrand::Rng;
use futures::future::try_join_all;
use libloading::os::unix::{Library, RTLD_NOW};

use crate::mock::{self, with_device};

const BUFFERS: usize = 12;
const MIB: usize = 1 << 20;

/// With a fill's value, or the index of a copy's source.
enum Node {
    Fill(FillNode, u32),
    Copy(CopyNode, usize),
}

/// Copies mostly read one of a few buffers, which gives their last writer many successors.
async fn check_random_graph(gpu: &Device, seed: u64) -> Result<()> {
    let (random, stream) = (&mut Rng::with_seed(seed), gpu.stream());
    let mut model = Vec::from_iter(0..BUFFERS as u32);
    let uploads = model.iter().map(|&value| stream.upload(vec![value]));
    let mut buffers: Vec<Buffer<u32>> = try_join_all(uploads).await?;

    let (mut recording, mut nodes) = (gpu.record(), Vec::new());
    let (sources, fills_in_16) = (random.usize(1..4), random.u8(..4));
    for _ in 0..random.usize(1..100) {
        let is_anywhere = random.u8(..8) == 0;
        let from = random.usize(..if is_anywhere { BUFFERS } else { sources });
        let into = (from + random.usize(1..BUFFERS)) % BUFFERS;
        let [source, target] = buffers.get_disjoint_mut([from, into]).unwrap();
        if random.u8(..16) < fills_in_16 {
            let value = random.u32(..);
            nodes.push((Node::Fill(recording.fill(target, value)?, value), into));
        } else {
            nodes.push((Node::Copy(recording.copy(target, source)?, from), into));
        }
    }
    let mut graph = recording.build().await?;

    for _ in 0..3 {
        for (node, into) in &nodes {
            model[*into] = match *node {
                Node::Fill(_, value) => value,
                Node::Copy(_, from) => model[from],
            };
        }
        stream.replay(&graph).await?;
        let found = try_join_all(buffers.iter().map(|buffer| stream.download(buffer))).await?;
        assert_eq!(found.concat(), model, "seed {seed}");

        for (node, into) in nodes.iter_mut().filter(|_| random.bool()) {
            match node {
                Node::Fill(fill, value) => {
                    *value = value.wrapping_add(1);
                    graph.set_fill(fill, &mut buffers[*into], *value)?;
                }
                Node::Copy(copy, from) => {
                    *from = (*into + 1) % BUFFERS;
                    let [source, target] = buffers.get_disjoint_mut([*from, *into]).unwrap();
                    graph.set_copy(copy, target, source)?;
                }
            }
        }
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn random_graphs_match_their_serial_run() {
    with_device(async |gpu| {
        for seed in 0..100 {
            check_random_graph(&gpu, seed).await.unwrap();
        }
        assert!(mock::calls(c"hipGraphLaunch") > 100);
        assert!(mock::calls(c"hipGraphExecMemcpyNodeSetParams1D") > 0);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn no_successor_overtakes_a_node_that_has_many() {
    with_device(async |gpu| {
        let stream = gpu.stream();
        let source = stream.upload(vec![7_u32]).await.unwrap();
        let mut middle = stream.zeros(1).await.unwrap();
        let mut ends = stream.zeros(10).await.unwrap();
        let mut recording = gpu.record();
        recording.copy(&mut middle, &source).unwrap();
        for mut end in ends.chunks_mut(1).unwrap() {
            recording.copy(&mut end, &middle).unwrap();
        }
        let graph = recording.build().await.unwrap();
        stream.replay(&graph).await.unwrap();
        assert_eq!(stream.download(&ends).await.unwrap(), [7; 10]);
    })
    .await;
}

/// On `hip:1`, as the runtime counts them.
fn used_bytes() -> usize {
    mock::set_device(1);
    let (mut free, mut total) = (0, 0);
    // SAFETY: this loads nothing new, and the type is the function's.
    unsafe {
        let library = Library::open(Some("libamdhip64.so.6"), RTLD_NOW | libc::RTLD_NOLOAD);
        let ask = (library.unwrap())
            .get::<extern "C" fn(&mut usize, &mut usize) -> c_int>("hipMemGetInfo");
        assert_eq!(ask.unwrap()(&mut free, &mut total), 0);
    }
    total - free
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn changing_replays_and_batches_keep_device_memory_flat() {
    const NODES: u32 = 32;
    with_device(async |gpu| {
        let module = gpu
            .compile(include_str!("../kernels/api.hip"))
            .await
            .unwrap();
        // SAFETY: the mock runs no kernel.
        let append = unsafe { module.kernel::<(Out<[u32]>, u32)>("append") }.unwrap();
        let (stream, batched) = (gpu.stream(), gpu.stream().batched());
        let mut data = stream.zeros(1).await.unwrap();
        let mut recording = gpu.record();
        let nodes = (0..NODES).map(|at| recording.launch(&append, 1, (&mut data, at)).unwrap());
        let nodes = Vec::from_iter(nodes);
        let mut graph = recording.build().await.unwrap();
        let before = used_bytes();
        let last_value = || *mock::last_launch().arguments.last_chunk().unwrap();

        // Left alone, these updates would keep 190 MiB.
        for round in 0..1000 {
            for node in &nodes {
                graph
                    .set_launch(node, &append, 1, (&mut data, round))
                    .unwrap();
            }
            stream.replay(&graph).await.unwrap();
            assert_eq!(last_value(), round.to_ne_bytes());
            assert!(used_bytes() - before < 32 * MIB, "round {round}");
        }

        let updates = || mock::calls(c"hipGraphExecKernelNodeSetParams");
        let (enough, mut value) = (updates() + 50_000, 0);
        while updates() < enough {
            let launches =
                (value..value + 1000).map(|at| batched.launch(&append, 1, (&mut data, at)));
            try_join_all(Vec::from_iter(launches)).await.unwrap();
            value += 1000;
            assert_eq!(last_value(), (value - 1).to_ne_bytes());
            assert!(used_bytes() - before < 200 * MIB, "launch {value}");
        }
    })
    .await;
}
