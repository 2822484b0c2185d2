//! Order and poison follow the variables that each kernel reaches.

use async_hip::{Buffer, Error, Kernel, Module, Op, Out, Result, Routine, Stream, Task};

use crate::rig::Rig;

const SOURCE: &str = include_str!("../kernels/api_variables.hip");

/// Each kernel that counts in a static variable, and that variable's first value.
const COUNTERS: [(&str, u32); 4] = [
    ("count", 0),
    ("count_in_template", 100),
    ("count_in_namespace", 0),
    ("count_reserved", 0),
];

type Reports = (Out<[u32]>,);

struct Bench {
    module: Module,
    rig: Rig,
}

impl Bench {
    async fn new() -> Self {
        Self::of(SOURCE).await
    }

    async fn of(source: &'static str) -> Self {
        let rig = Rig::new().await;
        let module = rig.gpu.module(source).await;
        Self { module, rig }
    }

    fn kernel(&self, name: &str) -> Kernel<Reports> {
        // SAFETY: they stay within their slice, and no test writes a variable that is a pointer.
        unsafe { self.module.kernel(name) }.unwrap()
    }

    /// What an operation reports in a new buffer.
    async fn report(&self, run: impl FnOnce(&Stream, &mut Buffer<u32>) -> Op<()>) -> Result<u32> {
        let mut out = self.rig.upload(&[0]).await;
        run(&self.rig.stream, &mut out).await?;
        Ok(self.rig.read(&out).await[0])
    }

    async fn run(&self, name: &str) -> Result<u32> {
        let kernel = self.kernel(name);
        (self.report(|stream, out| stream.launch(&kernel, 1, (out,)))).await
    }

    async fn poisoned(&self) -> Buffer<u32> {
        let mut buffer = self.rig.upload(&[0]).await;
        self.rig.poison(&mut buffer).await;
        buffer
    }

    /// Has the kernel skipped for poisoned input.
    async fn skip(&self, name: &str) {
        let (kernel, mut input) = (self.kernel(name), self.poisoned().await);
        assert_poisoned(self.rig.stream.launch(&kernel, 1, (&mut input,)).await);
    }

    async fn read(&self, name: &str) -> Result<u32> {
        let global = self.module.global::<u32>(name).unwrap();
        Ok(self.rig.stream.download(&global).await?[0])
    }

    async fn reset(&self) {
        self.rig.stream.reset_globals(&self.module).await.unwrap();
    }
}

#[track_caller]
fn assert_poisoned<T: std::fmt::Debug>(result: Result<T>) {
    assert_fails!(result, Poisoned, "cancelled");
}

#[tokio::test]
async fn a_skipped_kernel_fails_the_next_until_the_host_writes_the_variable() {
    let bench = Bench::new().await;
    assert_eq!(bench.run("bump_left").await.unwrap(), 11);
    bench.skip("bump_left").await;
    for name in ["read_left", "bump_left", "read_left"] {
        assert_poisoned(bench.run(name).await);
    }
    assert_poisoned(bench.read("left").await);

    let mut left = bench.module.global::<u32>("left").unwrap();
    bench.rig.stream.fill(&mut left, 5).await.unwrap();
    assert_eq!(bench.run("bump_left").await.unwrap(), 6);
    assert_eq!(bench.run("read_both").await.unwrap(), 26);
}

#[tokio::test]
async fn after_an_abort_kernels_that_reach_other_variables_still_run() {
    let bench = Bench::new().await;
    let (kernel, mut out) = (bench.kernel("bump_left"), bench.rig.upload(&[0]).await);
    let (stream, gate) = bench.rig.backlogged_stream().await;
    let launch = stream.launch(&kernel, 1, (&mut out,));
    assert!(launch.abort());
    gate.open().await;
    assert!(matches!(launch.await, Err(Error::Cancelled)));

    assert_eq!(bench.run("plain").await.unwrap(), 1);
    assert_eq!(bench.run("bump_right").await.unwrap(), 21);
    assert_eq!(bench.run("count").await.unwrap(), 1);
    assert_eq!(bench.run("read_constants").await.unwrap(), 431);
    assert_eq!(bench.read("weights").await.unwrap(), 3);
    assert_poisoned(bench.run("read_both").await);
}

#[tokio::test]
async fn constants_are_never_poisoned() {
    let bench = Bench::new().await;
    bench.skip("read_constants").await;
    assert_eq!(bench.run("read_constants").await.unwrap(), 431);
}

/// It needs no kernel to run, so the mock HIP runtime can try AMD's compiler with it.
#[tokio::test]
async fn constant_memory_is_only_read_whether_compiled_or_precompiled() {
    const CONSTANTS: &str = "
        __constant__ unsigned weights[2] = {3, 4};
        __device__ unsigned total;
        __global__ void weigh(unsigned* out, size_t) { total += weights[*out % 2]; }";
    let gpu = crate::support::device().await;
    let stream = gpu.stream();
    let compiled = gpu.compile(CONSTANTS).await.unwrap();
    for module in [compiled, gpu.module(CONSTANTS).await] {
        // SAFETY: it reads one element of its slice, which has one.
        let weigh = unsafe { module.kernel::<Reports>("weigh") }.unwrap();
        let mut input = stream.zeros(1).await.unwrap();
        let spoil =
            Routine::<Reports>::new("spoil").with_closure("fail", |_| Err("planted".into()));
        stream.call(&spoil, 1, (&mut input,)).await.unwrap_err();
        stream.launch(&weigh, 1, (&mut input,)).await.unwrap_err();

        let read = |name| stream.download(&module.global::<u32>(name).unwrap());
        assert_eq!(read("weights").await.unwrap(), [3, 4]);
        assert_fails!(read("total").await, Poisoned, "planted");
    }
}

#[tokio::test]
async fn launches_that_share_no_variable_run_side_by_side() {
    let bench = Bench::new().await;
    for name in ["bump_left", "bump_right"] {
        bench.run(name).await.unwrap();
    }
    let (kernel, mut out) = (bench.kernel("bump_left"), bench.rig.upload(&[0]).await);
    let (gated, gate) = bench.rig.gated_stream().await;
    let held = gated.launch(&kernel, 1, (&mut out,));
    assert_eq!(bench.run("bump_right").await.unwrap(), 22);
    gate.open().await;
    held.await.unwrap();
}

#[tokio::test]
async fn eight_streams_count_in_a_static_in_call_order() {
    let bench = Bench::new().await;
    for (name, start) in COUNTERS {
        // A kernel's first launch may wait for the gate.
        bench.run(name).await.unwrap();
        bench.reset().await;
        let (kernel, mut outs) = (bench.kernel(name), Vec::new());
        for _ in 0..8 {
            outs.push((bench.rig.gpu.stream(), bench.rig.upload(&[0]).await));
        }
        let gate = bench.rig.gpu.gate(&outs[0].0).await;
        let launches = outs.iter_mut().map(|(s, out)| s.launch(&kernel, 1, (out,)));
        let launches = Vec::from_iter(launches);
        gate.open().await;
        futures::future::try_join_all(launches).await.unwrap();
        for (expected, (_, out)) in (start + 1..).zip(&outs) {
            assert_eq!(bench.rig.read(out).await, [expected], "{name}");
        }
    }
}

#[tokio::test]
async fn a_static_stays_poisoned_until_a_reset() {
    let bench = Bench::new().await;
    for (name, start) in COUNTERS {
        assert_eq!(bench.run(name).await.unwrap(), start + 1);
        bench.skip(name).await;
        assert_poisoned(bench.run(name).await);
    }
    bench.reset().await;
    for (name, start) in COUNTERS {
        assert_eq!(bench.run(name).await.unwrap(), start + 1);
    }
}

#[tokio::test]
async fn a_reset_restores_values_constants_and_addresses_in_call_order() {
    let bench = Bench::new().await;
    let stream = &bench.rig.stream;
    assert_eq!(bench.run("bump_first").await.unwrap(), 31);
    let mut weights = bench.module.global::<u32>("weights").unwrap();
    stream.fill(&mut weights, 9).await.unwrap();

    let (kernel, mut out) = (bench.kernel("bump_first"), bench.rig.upload(&[0]).await);
    let (gated, gate) = bench.rig.gated_stream().await;
    let before = gated.launch(&kernel, 1, (&mut out,));
    let reset = bench.rig.gpu.stream().reset_globals(&bench.module);
    let after = stream.download(&weights);
    gate.open().await;
    futures::try_join!(before, reset).unwrap();
    assert_eq!(bench.rig.read(&out).await, [32]);
    assert_eq!(after.await.unwrap(), [3, 4]);
    assert_eq!(bench.run("bump_first").await.unwrap(), 31);
}

#[tokio::test]
async fn a_reset_covers_large_variables_and_modules_with_none() {
    let bench = Bench::of("__device__ unsigned large[5000003];").await;
    let mut large = bench.module.global::<u32>("large").unwrap();
    bench.rig.stream.fill(&mut large, 9).await.unwrap();
    bench.reset().await;
    assert!(bench.rig.read(&large).await.iter().all(|&word| word == 0));

    let (rig, elsewhere) = (&bench.rig, Rig::simulated().await);
    rig.stream.reset_globals(&rig.module).await.unwrap();
    let refused = elsewhere.stream.reset_globals(&bench.module).await;
    assert_fails!(refused, WrongDevice, "module");
}

#[tokio::test]
async fn poison_follows_addresses_in_variables() {
    let bench = Bench::new().await;
    bench.run("aim_at_second").await.unwrap();
    assert_eq!(bench.run("bump_second").await.unwrap(), 41);
    for (kernel, variable) in [("bump_first", "first"), ("bump_second", "second")] {
        bench.read(variable).await.unwrap();
        bench.skip(kernel).await;
        assert_poisoned(bench.read(variable).await);
    }
    assert_eq!(bench.read("left").await.unwrap(), 10);
}

#[tokio::test]
async fn poison_follows_a_call_through_a_pointer() {
    let bench = Bench::new().await;
    let (stream, mut slot) = (&bench.rig.stream, bench.rig.upload(&[0; 2]).await);
    // SAFETY: the slice has room for an address, and the only call is skipped.
    let call: Kernel<Reports> = unsafe { bench.module.kernel("call_function") }.unwrap();
    bench.rig.poison(&mut slot).await;
    assert_poisoned(stream.launch(&call, 1, (&mut slot,)).await);
    assert_poisoned(bench.read("third").await);
    assert_eq!(bench.read("left").await.unwrap(), 10);
}

#[tokio::test]
async fn poison_follows_variables_through_routines() {
    let bench = Bench::new().await;
    let routine = |name| Routine::<Reports>::new(name).with_kernel("only", bench.kernel(name));
    let (bump, read, other) = (routine("bump_left"), routine("read_left"), routine("count"));
    let mut input = bench.poisoned().await;
    assert_poisoned(bench.rig.stream.call(&bump, 1, (&mut input,)).await);
    assert_poisoned(bench.report(|s, out| s.call(&read, 1, (out,))).await);
    let counted = bench.report(|s, out| s.call(&other, 1, (out,))).await;
    assert_eq!(counted.unwrap(), 1);
}

#[tokio::test]
async fn poison_follows_variables_through_scopes() {
    let bench = Bench::new().await;
    let (kernel, mut input) = (bench.kernel("count"), bench.poisoned().await);
    let scope = bench.rig.gpu.scope(async |s| {
        s.launch(&kernel, 1, (&mut input,));
        Ok(())
    });
    assert_poisoned(scope.await);
    assert_poisoned(bench.run("count").await);
    assert_eq!(bench.run("bump_left").await.unwrap(), 11);
}

#[tokio::test]
async fn poison_follows_variables_through_graphs() {
    let bench = Bench::new().await;
    let (stream, mut out) = (&bench.rig.stream, bench.poisoned().await);
    let mut recording = bench.rig.gpu.record();
    for _ in 0..2 {
        (recording.launch(&bench.kernel("count"), 1, (&mut out,))).unwrap();
    }
    let graph = recording.build().await.unwrap();
    assert_poisoned(stream.replay(&graph).await.map(drop));
    stream.fill(&mut out, 0).await.unwrap();
    assert_poisoned(bench.run("count").await);
    assert_poisoned(stream.replay(&graph).await.map(drop));
    assert_eq!(bench.run("bump_left").await.unwrap(), 11);

    bench.reset().await;
    stream.fill(&mut out, 0).await.unwrap();
    stream.replay(&graph).await.unwrap();
    assert_eq!(bench.rig.read(&out).await, [2]);
}

const TASKS: &str = r#"
    #include <async_hip/tasks.h>
    __device__ unsigned other;
    ASYNC_HIP_TASK(tally, 1, unsigned* out, size_t len) {
        static unsigned total;
        if (len > 0) *out = ++total;
    }
    ASYNC_HIP_TASK(plain, 1, unsigned* out, size_t len) { if (len > 0) *out = 1; }
    __global__ void delegate(async_hip::Spawner spawner, unsigned* out, size_t len) {
        if (blockIdx.x == 0 && threadIdx.x == 0) spawner.spawn(tally, 1, out, len);
    }
    __global__ void bump_other(unsigned* out, size_t len) {
        if (blockIdx.x == 0 && threadIdx.x == 0 && len > 0) *out = ++other;
    }"#;

#[tokio::test]
async fn poison_follows_variables_through_tasks_and_their_parents() {
    let bench = Bench::of(TASKS).await;
    let (module, stream) = (&bench.module, &bench.rig.stream);
    // SAFETY: all three stay within their slice.
    let (tally, plain, delegate) = unsafe {
        let task = |name| module.task::<Reports>(name).unwrap();
        let parent = module.parent::<Reports>("delegate").unwrap();
        (task("tally"), task("plain"), parent)
    };
    let submit =
        async |task: &Task<Reports>| bench.report(|s, out| s.submit(task, 1, (out,))).await;
    let spawn = async || (bench.report(|s, out| s.launch_parent(&delegate, 1, (out,)))).await;
    assert_eq!(submit(&tally).await.unwrap(), 1);
    assert_eq!(spawn().await.unwrap(), 2);

    for way in ["alone", "in a group", "as a child"] {
        let mut input = bench.poisoned().await;
        assert_poisoned(match way {
            "alone" => stream.submit(&tally, 1, (&mut input,)).await,
            "in a group" => stream.submit_all(&tally, [(1, (&mut input,))]).await,
            _ => stream.launch_parent(&delegate, 1, (&mut input,)).await,
        });
        assert_poisoned(submit(&tally).await);
        assert_poisoned(spawn().await);
        assert_eq!(submit(&plain).await.unwrap(), 1);
        bench.run("bump_other").await.unwrap();
        bench.reset().await;
        assert_eq!(spawn().await.unwrap(), 1, "{way}");
    }
}
